"""Trackers that learn from the training patients' exams, on two frames a second."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.geometry import Array
from engines.tracking.exams import CLASSES, RATE_HZ, Exams

_STRIDE = RATE_HZ // 2
_WIDTH = 64
_POLICY_FRAMES = 10
_WRONG_LIGHT = -4.0  # beside 1 for a right light, and 0 for silence
_EXAMS_A_STEP = 8


class Recurrent(nn.Module):
    """IDEA's LSTM. It corrects the classifier, so with few stills to learn from it starts well."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = nn.LSTM(len(CLASSES), _WIDTH, batch_first=True)
        self.site = nn.Linear(_WIDTH, len(CLASSES))
        self.recent = _Recent()

    def forward(self, frames: Tensor) -> Tensor:
        return F.log_softmax(self.site(self.memory(frames)[0]) + self.recent(frames), dim=-1)

    def loss(self, frames: Tensor, truth: Tensor) -> Tensor:
        return F.nll_loss(self(frames).mT, truth)


class Policy(nn.Module):
    """WISENSE's choice: what lighting each site is worth beside silence, from the last ten frames.

    A light does not change what the scope shows next, so one-step Q-learning is the whole problem.
    """

    def __init__(self) -> None:
        super().__init__()
        self.window = nn.Conv1d(len(CLASSES), _WIDTH, _POLICY_FRAMES)
        self.worth = nn.Linear(_WIDTH, len(CLASSES))
        self.recent = _Recent()

    def forward(self, frames: Tensor) -> Tensor:
        hidden = F.relu(self.window(F.pad(frames.mT, (_POLICY_FRAMES - 1, 0)))).mT
        right = F.softmax(self.worth(hidden) + self.recent(frames), dim=-1)
        return _WRONG_LIGHT + (1 - _WRONG_LIGHT) * right

    def loss(self, frames: Tensor, truth: Tensor) -> Tensor:
        worth = self(frames)
        explores = torch.rand(truth.shape) < 0.3
        lit = torch.where(explores, torch.randint_like(truth, len(CLASSES)), worth.argmax(-1))
        reward = torch.where(lit == truth, 1.0, _WRONG_LIGHT)
        return F.mse_loss(worth.gather(-1, lit[..., None])[..., 0], reward)


class _Recent(nn.Module):
    """A weighted sum of each class's own last frames, with the same weights for every class."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.linspace(0, 1.5, _POLICY_FRAMES))

    def forward(self, frames: Tensor) -> Tensor:
        padded = F.pad(frames, (0, 0, _POLICY_FRAMES - 1, 0))
        return padded.unfold(1, _POLICY_FRAMES, 1) @ self.weights


def trained(kind: type[Recurrent | Policy], exams: Exams, steps: int) -> Callable[[Exams], Array]:
    torch.manual_seed(0)
    network, frames, truth = kind(), _frames(exams), torch.from_numpy(exams.truth[:, ::_STRIDE])
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.05)
    for _ in range(steps):
        drawn = torch.randint(len(frames), (_EXAMS_A_STEP,))
        optimiser.zero_grad()
        torch.autograd.backward(network.loss(frames[drawn], truth[drawn]))
        optimiser.step()
    network.requires_grad_(False)
    return lambda scored: np.asarray(network(_frames(scored)).amax(1))


def _frames(exams: Exams) -> Tensor:
    """Log chances from 0 to 1, since how small a chance is tells much."""
    return 1 + torch.from_numpy(exams.chances[:, ::_STRIDE]).clamp(min=1e-4).log10() / 4
