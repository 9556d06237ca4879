"""CUDA graphs. Steps this small wait on kernel launches, so each is recorded once and replayed."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

WARM_UP = 3  # real steps before the recording, by which Adam and cuDNN have made their buffers


class Replay:
    """Takes one step of every seed, each on a stream of its own, so that they share the card."""

    def __init__(self, steps: Sequence[Callable[[torch.Tensor], None]]) -> None:
        self.steps, self.taken = steps, 0
        self.streams: list[Any] = [torch.cuda.Stream() for _ in steps]  # type: ignore[no-untyped-call]
        self.graph: Any = None

    def __call__(self, batches: torch.Tensor) -> None:
        if not self.taken:
            self.batches = batches.clone()
        self.taken += 1
        if batches.shape != self.batches.shape or self.taken <= WARM_UP:
            self.run(batches)
            return
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph):
                self.run(self.batches)
        self.batches.copy_(batches)
        self.graph.replay()

    def run(self, batches: torch.Tensor) -> None:
        main = torch.cuda.current_stream()
        for step, stream, batch in zip(self.steps, self.streams, batches, strict=True):
            stream.wait_stream(main)
            with torch.cuda.stream(stream):
                step(batch)
        for stream in self.streams:
            main.wait_stream(stream)
