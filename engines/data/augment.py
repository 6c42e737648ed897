"""Makes each training picture one that another hand, scope and processor might have given.

Everything is batched tensor work with no branch on a value, so a GPU never waits for the host.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from appliance.clinical.anatomy import STATIONS
from engines.data.graphics import processor_graphics
from engines.data.pose import Pose, area
from engines.data.prepare import Batch, whole_regions
from engines.data.recipe import Schedule
from engines.data.video_look import (
    between,
    blurred,
    chance,
    colour_transfer,
    foaming,
    glinting,
    relit,
    some_rows,
)
from engines.data.vocabulary import CLASSES

_SITES = CLASSES["site"]
_OUTSIDE, _POOR = (CLASSES["view"].index(name) for name in ("outside", "poor"))
_CLOSEST = 0.45  # of the picture's width
_LARGE_LESION = 0.25


def mirrored_site(site: str) -> str:
    """A mirror turns the anterior wall into the posterior one."""
    return site.translate(str.maketrans("AP", "PA")) if site in STATIONS else site


class Augmenter:
    def __init__(
        self, plan: Schedule, side: int, seed: int, device: torch.device, for_lesions: bool
    ) -> None:
        self._plan, self._side, self._device, self._for_lesions = plan, side, device, for_lesions
        self._graphics = processor_graphics(side, np.random.default_rng(seed)).to(device)
        mirror = [_SITES.index(mirrored_site(site)) for site in _SITES]
        self._mirror = torch.tensor(mirror, device=device)
        self._only_poor = (torch.arange(len(CLASSES["view"])) == _POOR).to(device)
        self._red_out = torch.tensor([[0.92, 0.36, 0.18], [0.6, 0.08, 0.06]], device=device)

    def __call__(self, batch: Batch, crop: int | None = None) -> Batch:
        """With `crop`, only that many pixels across are made, around a lesion if there is one."""
        batch = self._move(batch, crop or self._side)
        if self._plan.collage and self._for_lesions:
            batch = self._join(batch)
        if self._plan.other_processors:
            batch = self._recolour(batch)
            batch = replace(batch, pictures=self._resharpen(self._as_video(batch.pictures)))
        if not self._for_lesions:
            batch = self._spoil(batch)
        if self._plan.other_processors:
            batch = self._overprint(batch)
        return replace(batch, pictures=batch.pictures.clamp(0, 1).mul_(255).permute(0, 2, 3, 1))

    def _move(self, batch: Batch, side: int) -> Batch:
        rows = batch.labels[:, 0]
        mirror, spun = chance(0.5 * self._plan.mirror, rows), chance(0.3, rows)
        angle = between(-1, 1, rows) * torch.where(spun, torch.pi, 0.2)
        close = chance(self._plan.video_look * self._plan.other_processors, rows)
        span = torch.where(close, between(_CLOSEST, 1, rows), between(0.8, 1.08, rows))
        first = batch.boxes[:, 0]
        if self._for_lesions:
            # Stills show large lesions from near by, and video from afar too.
            size = (area(first).sqrt() / _LARGE_LESION).clamp(1, 2) * 1.15
            span = span * size ** between(0, 1, rows) * (side / self._side)
        room = (1 - span).abs()[:, None] + 0.05
        shift = between(-1, 1, rows, 2) * room
        if self._for_lesions:
            near = first[:, :2] + first[:, 2:] - 1 + between(-0.65, 0.65, rows, 2) * span[:, None]
            shift = torch.where((rows >= 0)[:, None], near.clamp(-room, room), shift)
        stretch = between(0.88, 1.14, rows)
        across, down = span * stretch * (1 - 2 * mirror.float()), span / stretch
        site = torch.where(mirror[:, None], batch.site[:, self._mirror], batch.site)
        # Walls are named for an upright scope; once spun, only the region is known.
        site = torch.where(spun[:, None], whole_regions(site), site)
        pictures = batch.pictures.permute(0, 3, 1, 2).float()
        batch = replace(batch, pictures=pictures, site=site, masks=batch.masks / 255)
        batch = Pose(angle, across, down, shift).of_batch(batch, side)
        return replace(batch, pictures=batch.pictures.div_(255))

    def _join(self, batch: Batch) -> Batch:
        """Give some pictures a side of the next, so that a set's look cannot predict a lesion."""
        rows = batch.pictures
        other = batch.rows(torch.arange(len(rows), device=self._device).roll(1))
        clear = ~batch.view[:, _OUTSIDE] & ~batch.view[:, _POOR]
        chosen = (chance(0.3, rows) & clear & clear.roll(1))[:, None]
        across = chance(0.5, rows)[:, None]
        seam = torch.where(chosen & torch.cat([across, ~across], 1), between(0.3, 0.7, rows, 2), 1)

        def joined(ours: Tensor, theirs: Tensor) -> Tensor:
            steps = (torch.arange(ours.shape[-1], device=self._device) + 0.5) / ours.shape[-1]
            x, y = (steps < seam[..., None]).unbind(1)
            return torch.where((x[:, None] & y[..., None])[:, None], ours, theirs)

        whole = torch.cat([batch.boxes, other.boxes], 1)
        far_side = torch.where(chosen, seam % 1, 1)
        boxes = torch.cat(
            [
                batch.boxes.minimum(seam.repeat(1, 2)[:, None]),
                other.boxes.maximum(far_side.repeat(1, 2)[:, None]),
            ],
            1,
        )
        visible = area(boxes) > 0.3 * area(whole)
        return replace(
            batch,
            pictures=joined(batch.pictures, other.pictures),
            boxes=boxes,
            labels=torch.where(visible, torch.cat([batch.labels, other.labels], 1), -1),
            searched=batch.searched & (other.searched | ~chosen),
            masks=joined(batch.masks, other.masks),
            outlined=batch.outlined & (other.outlined | ~chosen),
        )

    def _recolour(self, batch: Batch) -> Batch:
        pictures, inside = batch.pictures, ~batch.view[:, _OUTSIDE]
        # The room takes on mucosa's colours too, so that colour alone is never proof of the body.
        borrows = between(0, 1, pictures) < self._plan.video_look * torch.where(inside, 0.8, 0.3)
        donors = torch.multinomial(inside + 1e-6, len(pictures), replacement=True)
        strength = borrows.view(-1, 1, 1, 1) * between(0.5, 1, pictures, 1, 1, 1)
        power, gain = colour_transfer(pictures, donors, strength)
        # Some go far enough to pass for another light mode, so their light is no longer known.
        far = chance(0.12, pictures)
        relabelled = far | (borrows & (batch.light != batch.light[donors]).any(1))
        reach = torch.where(far, 2.5, 1.0).view(-1, 1, 1, 1)

        def factor(spread: float, channels: int) -> Tensor:
            return between(-spread, spread, pictures, channels, 1, 1).exp()

        gamma = factor(0.3, 1) * factor(0.08, 3) ** reach
        gain = gain**gamma * factor(0.2, 1) * factor(0.08, 3) ** reach
        pictures = pictures.clamp(min=1e-4).log_().mul_(power * gamma).exp_().mul_(gain)
        pictures = torch.lerp(pictures.mean(1, keepdim=True), pictures, factor(0.3, 1) ** reach)
        return replace(
            batch, pictures=pictures.clamp_(0, 1), light=batch.light | relabelled[:, None]
        )

    def _as_video(self, pictures: Tensor) -> Tensor:
        """In place. None of this makes a view too poor to inspect."""
        share, pixel = self._plan.video_look, self._side / 256
        rows = some_rows(share, pictures)
        pictures[rows] = relit(pictures[rows]).clamp_(max=1)
        rows = some_rows(share / 2, pictures)
        pictures[rows] = glinting(pictures[rows])
        rows = some_rows(share * 0.7, pictures)
        defocus, smear = between(0.3, 1.7, rows) * pixel, 3.5 * between(0, 1, rows) ** 2 * pixel
        pictures[rows] = blurred(pictures[rows], defocus, smear, round(6 * pixel))
        return pictures

    def _resharpen(self, pictures: Tensor) -> Tensor:
        """In place. Sets differ in edge enhancement and grain, which must not give away the set."""
        rows, side = some_rows(0.35, pictures), pictures.shape[-1]
        soft = F.interpolate(F.avg_pool2d(pictures[rows], 2), side, mode="bilinear")
        pictures[rows] = torch.lerp(soft, pictures[rows], between(1, 2.4, rows, 1, 1, 1))
        grain = torch.randn(side, side, device=self._device)
        return pictures.add_(grain * between(0, 0.15, pictures, 1, 1, 1) ** 2)

    def _spoil(self, batch: Batch) -> Batch:
        """Blur, red-out, darkness and foam, which chosen stills never show and video often does."""
        pictures, inside = batch.pictures, ~batch.view[:, _OUTSIDE]
        rows, foamy = some_rows(0.09, pictures), some_rows(0.02, pictures)
        pixel = self._side / 256
        defocus, smear = (0.5 + 2.5 * between(0, 1, rows) ** 2) * pixel, between(0, 3, rows) * pixel
        coarse = blurred(F.avg_pool2d(pictures[rows], 4), defocus, smear, 5)
        red = torch.lerp(self._red_out[0], self._red_out[1], between(0, 1, rows, 1))[
            ..., None, None
        ]
        redness = (chance(0.4, rows) & inside[rows]) * between(0.5, 0.97, rows)
        coarse = torch.lerp(coarse, red, redness.view(-1, 1, 1, 1))
        dark = (chance(0.15, rows) & inside[rows]).view(-1, 1, 1, 1)
        pictures[rows] = torch.where(
            dark,
            pictures[rows] * between(0.06, 0.2, rows, 1, 1, 1),
            F.interpolate(coarse, self._side, mode="bilinear"),
        )
        wet = inside[foamy].view(-1, 1, 1, 1)
        pictures[foamy] = torch.where(wet, foaming(pictures[foamy]), pictures[foamy])
        chosen = torch.zeros_like(inside).index_fill_(0, torch.cat([rows, foamy]), True)[:, None]
        return replace(
            batch,
            view=torch.where(chosen & inside[:, None], self._only_poor, batch.view),
            light=batch.light | chosen,
            site=batch.site | chosen,
        )

    def _overprint(self, batch: Batch) -> Batch:
        side = batch.pictures.shape[-1]
        chosen = torch.randint(len(self._graphics), (len(batch.pictures),), device=self._device)
        top, left = torch.randint(self._side - side + 1, (2,)).tolist()
        sheets = self._graphics[..., top : top + side, left : left + side][chosen]
        ink, opacity = torch.split(sheets, [3, 1], dim=1)
        centres = (batch.boxes[..., :2] + batch.boxes[..., 2:] - 1)[:, None]
        hidden = (
            F.grid_sample(F.avg_pool2d(opacity, 8), centres, align_corners=False)[:, 0, 0] > 0.7
        )
        pictures = batch.pictures.mul_(1 - opacity).add_(ink)
        return replace(batch, pictures=pictures, labels=torch.where(hidden, -1, batch.labels))
