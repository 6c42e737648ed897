"""The training loop: seeded, resumable, on the CPU or a GPU."""

import math
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.errors import UserError
from appliance.inference.heads import CLASSES
from appliance.terminal import track
from engines.augment import Augmenter
from engines.data.prepare import Batch
from engines.losses import Imitation, task_losses
from engines.network import PROTOTYPES, Network
from engines.recipe import Recipe

_CHECKPOINT_EVERY_S = 60
_TEACHER_WEIGHT = 2


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError("PyTorch finds no CUDA device; use --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def learning_rate_share(step: int, steps: int) -> float:
    """A short warm-up, then a cosine down to nothing."""
    return min(1, (step + 1) / (0.05 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2


class Training:
    """Each step seeds itself, so a run that was stopped and resumed matches one that was not."""

    def __init__(self, recipe: Recipe, data: Batch, weights: Tensor, device: torch.device) -> None:
        self._recipe, self._plan, self._device = recipe, recipe.training, device
        self._data, self._weights = data.to(device), weights.to(device)
        self._augment = Augmenter(recipe, device)
        torch.manual_seed(recipe.seed)
        self.network = Network(recipe.network, len(recipe.lesions), recipe.network.pretrained)
        self._learners = nn.ModuleDict({"network": self.network})
        if self._plan.teacher:
            self._learners["imitation"] = Imitation(
                self._plan.teacher, recipe.network.pretrained, self.network.depth
            )
        self._learners.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._parameters = [p for p in self._learners.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in self._parameters if p.ndim > 1], "weight_decay": 0.05},
            {"params": [p for p in self._parameters if p.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimiser = torch.optim.AdamW(groups, fused=device.type == "cuda")
        self.step = 0
        self.losses: dict[str, Tensor] = {}

    def run(self, checkpoint: Path) -> Network:
        """Train to the end, carrying on from the checkpoint if there is one."""
        if checkpoint.exists():
            self.restore(checkpoint)
        saved_s = time.monotonic()
        remaining: Iterable[int] = range(self.step, self._plan.steps)
        for _ in track(remaining, f"Training on {self._device.type}"):
            self.advance()
            if time.monotonic() - saved_s > _CHECKPOINT_EVERY_S or self.step == self._plan.steps:
                self.save(checkpoint)
                saved_s = time.monotonic()
        self._fit_prototypes()
        return self.network.eval()

    def advance(self) -> None:
        torch.manual_seed(self._recipe.seed * 10**7 + self.step)
        for group in self._optimiser.param_groups:
            group["lr"] = self._plan.learning_rate * learning_rate_share(
                self.step, self._plan.steps
            )
        drawn = torch.multinomial(self._weights, self._plan.batch, replacement=True)
        batch = self._augment(self._data.rows(drawn))
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._device.type == "cuda"):
            outputs, losses = self.network.train()(batch.pictures), {}
            if "imitation" in self._learners:
                imitation = self._learners["imitation"](outputs, batch.pictures)
                losses["imitation"] = _TEACHER_WEIGHT * imitation
        losses |= task_losses(outputs, batch)
        self._optimiser.zero_grad()
        torch.autograd.backward(torch.stack(list(losses.values())).sum())
        nn.utils.clip_grad_norm_(self._parameters, 5.0)
        self._optimiser.step()
        self.losses = {name: loss.detach() for name, loss in losses.items()}
        self.step += 1

    def save(self, checkpoint: Path) -> None:
        if not all(loss.isfinite() for loss in self.losses.values()):
            raise UserError(f"training diverged by step {self.step}; lower the learning_rate")
        weights = {k: v for k, v in self._learners.state_dict().items() if ".teacher." not in k}
        state = {"step": self.step, "weights": weights, "optimiser": self._optimiser.state_dict()}
        partial = checkpoint.with_suffix(".partial")
        torch.save(state, partial)
        partial.replace(checkpoint)

    def restore(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self._device, weights_only=True)
        self._learners.load_state_dict(self._learners.state_dict() | state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.step = state["step"]

    @torch.no_grad()
    def _fit_prototypes(self) -> None:
        """Sum up the training pictures from inside the body, so that others look unfamiliar."""
        torch.manual_seed(self._recipe.seed)
        inside = self._weights * ~self._data.view[:, CLASSES["view"].index("outside")]
        count = min(4096, max(PROTOTYPES, 2 * len(inside)))
        pooled = [
            self.network.eval()(self._augment(self._data.rows(rows)).pictures)["pooled"]
            for rows in torch.split(torch.multinomial(inside, count, replacement=True), 64)
        ]
        clusters = KMeans(PROTOTYPES, n_init=1, random_state=0)
        centres = clusters.fit(F.normalize(torch.cat(pooled)).cpu().numpy()).cluster_centers_
        self.network.prototypes.copy_(F.normalize(torch.from_numpy(centres)).T)
