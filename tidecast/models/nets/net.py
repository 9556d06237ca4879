"""What every network shares: where it runs, and how it is seeded, trained and asked."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from tidecast.market.rules import Floats
from tidecast.models import cache
from tidecast.models.contract import Examples, Fit, Model, Weights, Windows
from tidecast.models.devices import choose_device
from tidecast.models.kernels.learner import KernelLearner
from tidecast.models.kernels.machine import Lesson
from tidecast.models.kernels.program import OP, Program
from tidecast.models.nets.trainer import train
from tidecast.models.settings import Training


class Net(Model):
    """torch is imported late throughout, so that a run whose fits are all cached never waits for it."""

    loss: Literal["mse", "rmse", "mae", "rank"] = Field("mse", description="what training lessens")
    l2: float = Field(0.0, ge=0, le=10, description="the weight in the loss of the sum of squared weights")

    learning_rate: ClassVar[float] = 0.003  # unless [training] has its own
    replays: ClassVar[bool] = True  # whether a step is the same work each time, as a CUDA graph needs

    @abstractmethod
    def module(self, features: int) -> Any:
        """A torch module, from (batch, time, features) to one number a window."""

    def objective(self, features: int) -> Any:
        from tidecast.models.nets.objectives import Objective

        return Objective(self.module(features), self.loss, self.l2)

    def label_kind(self) -> str:
        return "rank" if self.loss == "rank" else self.label

    def takes_seed(self) -> bool:
        return True

    def device(self, training: Training) -> str:
        return choose_device(training)

    def fit(self, examples: Examples, training: Training, seed: int) -> Fit:
        return self.fit_together(examples, training, [seed])[0]

    def fit_together(self, examples: Examples, training: Training, seeds: Sequence[int]) -> list[Fit]:
        from tidecast.models.nets.torch_learner import TorchLearner, seeded, weights_of

        windows, objectives = examples.windows, []
        for seed in seeds:
            with seeded(seed):
                objectives.append(self.objective(windows.width))
        rate, decays = training.learning_rate or self.learning_rate, np.array(objectives[0].decays, float)
        lesson = Lesson(training.batch_size, rate, decays, self.loss == "rmse")
        if windows.device == "cpu" and (program := self.program(windows.width)):
            learners = (KernelLearner(program, weights_of(objective)) for objective in objectives)
            return [
                train(each, examples, training, lesson, [seed])[0] for each, seed in zip(learners, seeds, strict=True)
            ]

        from tidecast.models.nets.compiling import draws

        learner = TorchLearner(objectives, windows.features, windows.device, self.replays)
        # One that draws random numbers must have the generator to itself, and so runs alone.
        with (
            seeded(seeds[0], windows.device)
            if windows.device == "cuda" or draws(self, windows.width)
            else nullcontext()
        ):
            return train(learner, examples, training, lesson, seeds)

    def predict(self, weights: Weights, windows: Windows) -> Floats:
        if windows.device == "cpu" and (program := self.program(windows.width)):
            return KernelLearner(program, weights).predict(windows)[0]
        from tidecast.models.nets.torch_learner import TorchLearner

        objective = self.restored(weights, windows.width)
        return TorchLearner([objective], windows.features, windows.device).predict(windows)[0]

    def restored(self, weights: Weights, features: int) -> Any:
        """The objective, with a fit's weights."""
        import torch

        from tidecast.models.nets.torch_learner import seeded

        with seeded(0):
            objective = self.objective(features)
        objective.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return objective

    def program(self, features: int) -> Program | None:
        """None if the module does something that no kernel stands in for."""

        def compile_it() -> list[Fit]:
            from tidecast.models.nets.compiling import compile_net

            program = compile_net(self, features)
            return [Fit(program._replace(ops=program.ops.view(np.uint8))._asdict() if program else {})]

        (stored,), _ = cache.fetch([("program", self.identity(), features)], compile_it)
        parts: dict[str, Any] = stored.weights
        return Program(**parts | {"ops": parts["ops"].view(OP)}) if parts else None
