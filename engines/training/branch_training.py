"""What each branch learns from at a step, and what is fitted once its steps are done."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import Generic, TypeVar

import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional as F

from appliance.clinical.anatomy import SITE_REGIONS
from appliance.errors import UserError
from engines.data.augment import Augmenter
from engines.data.prepare import Batch, whole_regions
from engines.data.recipe import Recipe
from engines.data.vocabulary import CLASSES
from engines.training.loop import TrainingLoop, save_whole
from engines.training.losses import Distillation, lesion_losses, scene_losses, site_losses
from engines.training.network import (
    PROTOTYPES,
    LesionBranch,
    SceneBranch,
    has_fixed_size,
    normalised,
)

_TEACHER_WEIGHT = 2
_CROPPED_UNTIL, _MINED_FROM = 0.85, 0.15  # of the steps
_MINED_OUT_OF = 3
_RAREST = 5
_HEAD_BATCHES, _HEAD_STEPS, _HEAD_STIFFNESS = 20, 200, 0.05
_LIGHT_SHARES, _LIGHT_BATCHES = (0.87, 0.13), 60

B = TypeVar("B", SceneBranch, LesionBranch)


class Training(ABC, Generic[B]):
    """Each step seeds itself, so a run that was stopped and resumed matches one that was not."""

    def __init__(
        self, branch: B, recipe: Recipe, data: Batch, weights: Tensor, **more: nn.Module
    ) -> None:
        """It runs on the device that holds `data`."""
        self.branch: B = branch
        for_lesions = isinstance(branch, LesionBranch)
        self._plan = recipe.lesion_schedule if for_lesions else recipe.training
        self._seed, self._device = recipe.seed, data.pictures.device
        self._data, self._weights = data, weights.to(self._device)
        self._augment = Augmenter(self._plan, branch.side, self._seed, self._device, for_lesions)
        self._frozen = [
            _part(branch.backbone, name).requires_grad_(False) for name in recipe.network.frozen
        ]
        self._learners = nn.ModuleDict({"branch": branch, **more})
        self._learners.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        learning = [p for p in self._learners.parameters() if p.requires_grad]
        groups = [
            {"params": [p for p in learning if p.ndim > 1], "weight_decay": 0.05},
            {"params": [p for p in learning if p.ndim <= 1], "weight_decay": 0.0},
        ]
        optimiser = torch.optim.AdamW(groups, self._plan.learning_rate, fused=True)
        clip = partial(nn.utils.clip_grad_norm_, learning, 5.0)
        self.loop = TrainingLoop(optimiser, self._plan.steps, self._loss, clip)
        self.losses: dict[str, Tensor] = {}

    def run(self, checkpoint: Path) -> B:
        """Train to the end, carrying on from the checkpoint if there is one."""
        if checkpoint.exists():
            self._restore(checkpoint)
        self.loop.run(f"Training on {self._device.type}", lambda: self.save(checkpoint))
        self.branch.eval()
        return self.branch

    def save(self, checkpoint: Path) -> None:
        weights = {k: v for k, v in self._learners.state_dict().items() if ".teacher." not in k}
        optimiser = self.loop.optimiser.state_dict()
        save_whole({"step": self.loop.step, "weights": weights, "optimiser": optimiser}, checkpoint)

    def _restore(self, checkpoint: Path) -> None:
        state = torch.load(checkpoint, self._device, weights_only=True)
        self._learners.load_state_dict(self._learners.state_dict() | state["weights"])
        self.loop.optimiser.load_state_dict(state["optimiser"])
        self.loop.step = state["step"]

    def _loss(self, step: int) -> Tensor:
        torch.manual_seed(self._seed * 10**7 + step)
        losses = self._next_losses()
        self.losses = {name: loss.detach() for name, loss in losses.items()}
        return torch.stack(list(losses.values())).sum()

    @abstractmethod
    def _next_losses(self) -> dict[str, Tensor]:
        """Draw a batch, and say how badly the branch does on it."""

    def _draw(self, weights: Tensor, count: int) -> Batch:
        return self._data.rows(torch.multinomial(weights, count, replacement=True))

    def _outputs(self, batch: Batch, learning: bool = True) -> dict[str, Tensor]:
        self.branch.train(learning)
        for module in self._frozen:
            module.eval()
        images = normalised(batch.pictures).contiguous(memory_format=torch.channels_last)
        with self._mixed_precision(), torch.set_grad_enabled(learning):
            outputs: dict[str, Tensor] = self.branch(images)
        return outputs

    def _mixed_precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, self._device.type == "cuda")


class SceneTraining(Training[SceneBranch]):
    def __init__(
        self,
        branch: SceneBranch,
        recipe: Recipe,
        sites: Sequence[str],
        data: Batch,
        weights: Tensor,
    ) -> None:
        plan, more = recipe.training, {}
        if plan.teacher:
            more["imitation"] = Distillation(plan.teacher, recipe.network.pretrained, branch.depth)
        super().__init__(branch, recipe, data, weights, **more)
        self._sites = torch.tensor([CLASSES["site"].index(s) for s in sites], device=self._device)

    def run(self, checkpoint: Path) -> SceneBranch:
        super().run(checkpoint)
        self._fit_prototypes()
        self._balance_regions()
        self._refit_light()
        return self.branch

    def _next_losses(self) -> dict[str, Tensor]:
        batch = self._augment(self._draw(self._weights, self._plan.batch))
        outputs = self._outputs(batch)
        losses = scene_losses(outputs, batch, self._sites)
        if "imitation" in self._learners:
            with self._mixed_precision():
                imitation = self._learners["imitation"](outputs, batch.pictures)
            losses["imitation"] = _TEACHER_WEIGHT * imitation
        return losses

    @torch.no_grad()
    def _balance_regions(self) -> None:
        """Public sets photograph the pylorus far more than the incisura, and an exam does not."""
        allowed = whole_regions(self._data.site)[:, self._sites]
        regions = [SITE_REGIONS.get(CLASSES["site"][column]) for column in self._sites.tolist()]
        sizes = allowed.new_tensor(
            [regions.count(r) if r else 0 for r in regions], dtype=torch.long
        )
        shares = self._weights @ (allowed & (allowed.sum(1, keepdim=True) == sizes)).float()
        rarity = torch.where(shares > 0, shares.max() / shares, 1).clamp(max=_RAREST)
        self.branch.site.bias[: len(regions)] += self._plan.balance * rarity.log()

    @torch.no_grad()
    def _refit_light(self) -> None:
        """Enhanced light is too rare in a batch to be learnt, so its head is fitted again."""
        torch.manual_seed(self._seed)
        only = self._data.light & ~self._data.light.all(1, keepdim=True)
        weights = self._weights[:, None] * only
        if not weights.sum(0).all():
            return
        weights = (weights / weights.sum(0)) @ weights.new_tensor(_LIGHT_SHARES)
        embeddings, enhanced = [], []
        for _ in range(_LIGHT_BATCHES):
            batch = self._augment(self._draw(weights, 64))
            known = ~batch.light.all(1)
            embeddings.append(
                self._outputs(batch, learning=False)["embedding"][known].float().cpu()
            )
            enhanced.append(batch.light[known, 1].cpu())
        fit = LogisticRegression(max_iter=1000).fit(torch.cat(embeddings), torch.cat(enhanced))
        sides = torch.tensor([-0.5, 0.5])
        self.branch.light.weight.copy_(sides[:, None] * torch.from_numpy(fit.coef_))
        self.branch.light.bias.copy_(sides * torch.from_numpy(fit.intercept_))

    def _fit_prototypes(self) -> None:
        """Sum up the training pictures from inside the body, so that others look unfamiliar."""
        torch.manual_seed(self._seed)
        inside = self._weights * ~self._data.view[:, CLASSES["view"].index("outside")]
        pooled = [
            self._outputs(self._augment(self._draw(inside, 64)), learning=False)["pooled"].float()
            for _ in range(min(40, 1 + len(inside) // 32))
        ]
        clusters = KMeans(PROTOTYPES, n_init=1, random_state=0)
        centres = clusters.fit(F.normalize(torch.cat(pooled)).cpu().numpy()).cluster_centers_
        self.branch.prototypes.copy_(F.normalize(torch.from_numpy(centres)).T)


class SiteTraining(Training[SceneBranch]):
    """Teaches a trained scene branch a unit's sites, and nothing else."""

    def __init__(
        self,
        branch: SceneBranch,
        recipe: Recipe,
        sites: Sequence[str],
        data: Batch,
        weights: Tensor,
    ) -> None:
        super().__init__(branch, recipe, data, weights)
        self._sites = torch.tensor([CLASSES["site"].index(s) for s in sites], device=self._device)
        # A few stills would make poor statistics for the batch norms.
        self._frozen += [branch.backbone, branch.narrow]

    def run(self, checkpoint: Path) -> SceneBranch:
        self._fit_head()
        return super().run(checkpoint)

    def _fit_head(self) -> None:
        """First, or the errors of a new class would pull the features about."""
        torch.manual_seed(self._seed)
        batches, embeddings = list[Batch](), list[Tensor]()
        for _ in range(min(_HEAD_BATCHES, self._plan.steps)):
            batch = self._augment(self._draw(self._weights, self._plan.batch))
            embeddings.append(self._outputs(batch, learning=False)["embedding"].float())
            batches.append(replace(batch, pictures=batch.pictures[:, :0]))
        seen, labels, head = torch.cat(embeddings), reduce(Batch.joined, batches), self.branch.site
        start, optimiser = head.weight.detach().clone(), torch.optim.Adam(head.parameters(), 0.01)
        for _ in range(_HEAD_STEPS):
            losses = site_losses({"site": head(seen) @ self.branch.factors}, labels, self._sites)
            moved = _HEAD_STIFFNESS * (head.weight - start).square().sum()
            optimiser.zero_grad()
            torch.autograd.backward(moved + losses["site"] + losses["region"])
            optimiser.step()

    def _next_losses(self) -> dict[str, Tensor]:
        batch = self._augment(self._draw(self._weights, self._plan.batch))
        return site_losses(self._outputs(batch), batch, self._sites)


class LesionTraining(Training[LesionBranch]):
    def __init__(self, branch: LesionBranch, recipe: Recipe, data: Batch, weights: Tensor) -> None:
        super().__init__(branch, recipe, data, weights)
        plan, whole = self._plan, has_fixed_size(recipe.network.backbone)
        self._crop = None if whole else min(plan.crop or branch.side, branch.side)
        self._lesion_free = self._weights * (data.searched[:, 0] & (data.labels < 0).all(1))
        self._mined = plan.hard_negatives if self._lesion_free.any() else 0

    def _next_losses(self) -> dict[str, Tensor]:
        done = self.loop.step / self._plan.steps
        crop = self._crop if done < _CROPPED_UNTIL else None
        batch = self._augment(self._draw(self._weights, self._plan.batch), crop)
        if self._mined and done >= _MINED_FROM:
            batch = batch.joined(self._hard_negatives(crop))
        return lesion_losses(self._outputs(batch), batch)

    def _hard_negatives(self, crop: int | None) -> Batch:
        """The lesion-free views, of many, that look most like a lesion by now."""
        views = self._augment(self._draw(self._lesion_free, _MINED_OUT_OF * self._mined), crop)
        scores = self._outputs(views, learning=False)["scores"].float().sigmoid().amax((2, 3))
        return views.rows((scores * views.searched).amax(1).topk(self._mined).indices)


def _part(backbone: nn.Module, name: str) -> nn.Module:
    try:
        return backbone.get_submodule(name)
    except AttributeError as error:
        raise UserError(f"the backbone has no module {name}; correct `frozen`") from error
