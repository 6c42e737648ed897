"""What each head is asked to learn. A picture teaches only the heads that it has labels for."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from engines.data.prepare import Batch, whole_regions
from engines.training.network import create_backbone, normalised

_SMOOTHING = 0.04


def scene_losses(outputs: dict[str, Tensor], batch: Batch, sites: Tensor) -> dict[str, Tensor]:
    """`sites` are the columns of the batch's site labels that the network has classes for."""
    return {
        "view": _allowed_loss(outputs["view"], batch.view),
        "light": 0.3 * _allowed_loss(outputs["light"], batch.light),
        **site_losses(outputs, batch, sites),
    }


def site_losses(outputs: dict[str, Tensor], batch: Batch, sites: Tensor) -> dict[str, Tensor]:
    return {
        # The wrong region costs more than the wrong station of the right one.
        "site": 0.5 * _allowed_loss(outputs["site"], batch.site[:, sites]),
        "region": _allowed_loss(outputs["site"], whole_regions(batch.site)[:, sites]),
    }


def lesion_losses(outputs: dict[str, Tensor], batch: Batch) -> dict[str, Tensor]:
    outlines = F.binary_cross_entropy_with_logits(
        outputs["outlines"].float(), batch.masks, reduction="none"
    )
    return {
        "outlines": 3 * (outlines.mean((2, 3)) * batch.outlined).mean(),
        **_box_losses(outputs["scores"].float(), outputs["extents"].float(), batch),
    }


def _allowed_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Cross entropy for a label that may allow several classes."""
    log_chances = logits.float().log_softmax(1)
    fit = -log_chances.masked_fill(~allowed, -1e4).logsumexp(1)
    smoothed = (1 - _SMOOTHING) * fit - _SMOOTHING * log_chances.mean(1)
    return (smoothed * ~allowed.all(1)).mean()


def _box_losses(scores: Tensor, extents: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Cells near a lesion's centre give its box, and a score that says how well the box fits."""
    count, kinds, side, _ = scores.shape
    steps = torch.arange(side, device=scores.device) + 0.5
    cells = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1).view(-1, 2)
    boxes = batch.boxes * side
    centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    core = (sizes * 0.2).clamp(min=0.8)[:, :, None]
    distance = ((cells - centres[:, :, None]) / core).square().sum(-1)  # picture, box, cell
    closeness = torch.exp(-distance) * (distance < 1)
    closeness = closeness / closeness.sum(-1, keepdim=True).clamp(min=1e-6)  # a lesion weighs 1

    of_kind = batch.labels[:, None] == torch.arange(kinds, device=scores.device)[:, None]
    weight, owner = (closeness[:, None] * of_kind[..., None]).max(2)  # picture, kind, cell
    wanted = boxes.gather(1, owner.view(count, -1, 1).expand(-1, -1, 4)).view(count, kinds, -1, 4)
    reach = extents.reshape(count, kinds, 4, -1).mT.clamp(max=5).exp()
    overlap, penalty = box_overlap(
        torch.cat([cells - reach[..., :2], cells + reach[..., 2:]], -1), wanted
    )

    positive, logits = weight > 0, scores.flatten(2)
    focal = quality_loss(logits, positive, overlap)
    # Without this a large lesion, with its many cells, would drown out the small ones.
    emphasis = torch.where(positive, (6 * weight).sqrt(), batch.searched[..., None].float())
    lesions = weight.sum().clamp(min=1)
    return {
        "scores": 0.5 * (focal * emphasis).sum() / lesions,
        "extents": 2 * ((1 - overlap + penalty) * weight).sum() / lesions,
    }


def quality_loss(logits: Tensor, positive: Tensor, overlap: Tensor) -> Tensor:
    """Asks for a score that says both that a lesion is there and how well its box fits."""
    target = positive * (0.3 + 0.7 * overlap.detach())
    fit = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
    return fit * (logits.sigmoid() - target).square()


def box_overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """Intersection over union, and the share of the enclosing box that neither covers."""
    common = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0)
    around = a[..., 2:].maximum(b[..., 2:]) - a[..., :2].minimum(b[..., :2])
    shared, first, second, enclosing = (
        size[..., 0] * size[..., 1]
        for size in (common, a[..., 2:] - a[..., :2], b[..., 2:] - b[..., :2], around)
    )
    union = first + second - shared + 1e-6
    return shared / union, 1 - union / (enclosing + 1e-6)


class Distillation(nn.Module):
    """Asks the backbone for a frozen transformer's features, which need no labels."""

    _TEACHER_SIDE = 224

    def __init__(self, teacher: str, pretrained: bool, depth: int) -> None:
        super().__init__()
        self.teacher = create_backbone(teacher, pretrained, self._TEACHER_SIDE).requires_grad_(
            False
        )
        width: int = self.teacher.num_features  # type: ignore[assignment]
        self.whole = nn.Linear(depth, width)
        self.patches = nn.Sequential(nn.Conv2d(depth, 4 * width, 1), nn.PixelShuffle(2))

    def forward(self, outputs: dict[str, Tensor], pictures: Tensor) -> Tensor:
        seen = F.interpolate(normalised(pictures), self._TEACHER_SIDE, mode="bilinear")
        tokens = self.teacher.eval().forward_features(seen).float()  # type: ignore[operator]
        side = int(tokens.shape[1] ** 0.5)
        whole, patches = tokens[:, 0], tokens[:, -side * side :]
        guess = F.interpolate(self.patches(outputs["deepest"]), side).flatten(2).mT
        # All endoscopy looks alike to the teacher, so only the differences are learnt.
        likeness = F.cosine_similarity(self.whole(outputs["pooled"]).float(), whole - whole.mean(0))
        local = F.cosine_similarity(guess.float(), patches - patches.mean((0, 1)), dim=-1)
        return 1 - (likeness.mean() + local.mean()) / 2
