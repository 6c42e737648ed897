"""The one training loop: its learning-rate schedule, its check for divergence, and its device."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from appliance.errors import UserError
from appliance.terminal import track

_CHECKPOINT_EVERY_S = 60


class TrainingLoop:
    """Each of the optimiser's groups peaks at the learning rate that it is given with."""

    def __init__(
        self,
        optimiser: torch.optim.Optimizer,
        steps: int,
        loss_at: Callable[[int], Tensor],
        clip_gradients: Callable[[], object] = lambda: None,
    ) -> None:
        self.optimiser, self.steps, self.step = optimiser, steps, 0
        self._loss_at, self._clip_gradients = loss_at, clip_gradients
        self._peak_rates = [group["lr"] for group in optimiser.param_groups]
        self._loss = torch.zeros(())

    def run(self, doing: str, checkpoint: Callable[[], None] = lambda: None) -> None:
        """From `step` to the end. `checkpoint` is called each minute, and after the last step."""
        saved_s = time.monotonic()
        for _ in track(range(self.step, self.steps), doing):
            self.advance()
            if time.monotonic() - saved_s > _CHECKPOINT_EVERY_S or self.step == self.steps:
                if not self._loss.isfinite():  # seldom, since it makes the host wait for a GPU
                    raise UserError(f"training diverged by step {self.step}; lower learning_rate")
                checkpoint()
                saved_s = time.monotonic()

    def advance(self) -> None:
        for group, peak in zip(self.optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = peak * _learning_rate_share(self.step, self.steps)
        loss = self._loss_at(self.step)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self._clip_gradients()
        self.optimiser.step()
        self._loss, self.step = loss.detach(), self.step + 1


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("PyTorch finds no CUDA device; use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def bfloat16_where_quick(device: torch.device) -> torch.autocast:
    quick = device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=quick)


def save_whole(state: object, path: Path) -> None:
    """A run that is killed leaves the old file or the new one."""
    torch.save(state, partial := path.with_suffix(".partial"))
    partial.replace(path)


def _learning_rate_share(step: int, steps: int) -> float:
    """A short warm-up, then a cosine down to nothing."""
    return min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
