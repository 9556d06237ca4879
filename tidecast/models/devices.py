"""Whether to work on the CPU or on a GPU."""

import ctypes.util
from functools import cache

from tidecast.errors import TidecastError
from tidecast.models.settings import Training


@cache
def has_gpu() -> bool:
    """Without NVIDIA's driver there is none, and no need to wait for torch to say so."""
    if not any(map(ctypes.util.find_library, ("cuda", "nvcuda"))):
        return False
    import torch

    return torch.cuda.is_available()


def choose_device(training: Training) -> str:
    if training.device == "cuda" and not has_gpu():
        raise TidecastError('training.device is "cuda", but torch finds no GPU. Set it to "auto".')
    return "cuda" if training.device != "cpu" and has_gpu() else "cpu"
