"""Makes each training picture one that another hand, scope and processor might have given.

Everything is batched tensor work with no branch on a value, so a GPU never waits for the host.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from appliance.anatomy import STATIONS
from appliance.inference.heads import CLASSES, SITE_REGIONS
from engines.data.prepare import Batch
from engines.graphics import processor_graphics
from engines.pose import Pose, area
from engines.recipe import Recipe

_SITES = CLASSES["site"]
_OUTSIDE, _POOR = (CLASSES["view"].index(name) for name in ("outside", "poor"))


def mirrored_site(site: str) -> str:
    """A mirror turns the anterior wall into the posterior one."""
    return site.translate(str.maketrans("AP", "PA")) if site in STATIONS else site


class Augmenter:
    def __init__(self, recipe: Recipe, device: torch.device) -> None:
        self._plan, self._side, self._device = recipe.training, recipe.network.input_size, device
        sheets = processor_graphics(self._side, np.random.default_rng(recipe.seed))
        self._graphics = sheets.to(device)
        mirror = [_SITES.index(mirrored_site(site)) for site in _SITES]
        self._mirror = torch.tensor(mirror, device=device)
        regions = [SITE_REGIONS.get(site) for site in _SITES]
        self._same_region = torch.tensor([[float(a == b) for a in regions] for b in regions]).to(
            device
        )
        self._only_poor = (torch.arange(len(CLASSES["view"])) == _POOR).to(device)
        self._red_out = torch.tensor([0.92, 0.36, 0.18], device=device).view(1, 3, 1, 1)

    def __call__(self, batch: Batch) -> Batch:
        batch = self._move(replace(batch, pictures=batch.pictures.permute(0, 3, 1, 2) / 255))
        if self._plan.collage:
            batch = self._join(batch)
        batch = self._spoil(batch)
        if self._plan.other_processors:
            batch = self._recolour(batch)
            batch = self._overprint(replace(batch, pictures=self._refocus(batch.pictures)))
        return replace(batch, pictures=(batch.pictures.clamp(0, 1) * 255).permute(0, 2, 3, 1))

    def _move(self, batch: Batch) -> Batch:
        count = len(batch.pictures)
        mirror = self._chance(count, 0.5 * self._plan.mirror)
        spun = self._chance(count, 0.3)
        angle = self._between(-1, 1, count) * torch.where(spun, torch.pi, 0.2)
        # A close crop may lose the landmark, so only pictures with lesions get the wider range.
        boxed = (batch.labels >= 0).any(1) & self._chance(count, 0.5)
        span = torch.where(
            boxed, self._between(0.55, 1.25, count), self._between(0.72, 1.08, count)
        )
        stretch = self._between(0.88, 1.14, count)
        across, down = span * stretch * (1 - 2 * mirror.float()), span / stretch
        shift = self._between(-1, 1, count, 2) * ((1 - span).abs()[:, None] + 0.05)
        site = torch.where(mirror[:, None], batch.site[:, self._mirror], batch.site)
        # Walls are named for an upright scope; once spun, only the region is known.
        site = torch.where(spun[:, None], site.float() @ self._same_region > 0, site)
        batch = replace(batch, site=site, masks=batch.masks / 255)
        return Pose(angle, across, down, shift).of_batch(batch, self._side)

    def _join(self, batch: Batch) -> Batch:
        """Give some pictures a side of the next, so that a set's look cannot predict a lesion."""
        count = len(batch.pictures)
        other = batch.rows(torch.arange(count, device=self._device).roll(1))
        clear = ~batch.view[:, _OUTSIDE] & ~batch.view[:, _POOR]
        chosen = (self._chance(count, 0.3) & clear & clear.roll(1))[:, None]
        across = self._chance(count, 0.5)[:, None]
        seam = torch.where(
            chosen & torch.cat([across, ~across], 1), self._between(0.3, 0.7, count, 2), 1
        )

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
            light=batch.light | chosen,
            site=batch.site | chosen,
            boxes=boxes,
            labels=torch.where(visible, torch.cat([batch.labels, other.labels], 1), -1),
            searched=batch.searched & (other.searched | ~chosen),
            masks=joined(batch.masks, other.masks),
            outlined=batch.outlined & (other.outlined | ~chosen),
        )

    def _spoil(self, batch: Batch) -> Batch:
        """Blur, red-out and darkness, which chosen stills never show and video often does."""
        count, pictures = len(batch.pictures), batch.pictures
        coarse = F.avg_pool2d(pictures, 8)
        smeared = F.avg_pool2d(coarse, (1, 7), 1, (0, 3), count_include_pad=False)
        coarse = torch.where(self._chance(count, 0.4).view(-1, 1, 1, 1), smeared, _blur(coarse))
        inside = ~batch.view[:, _OUTSIDE]
        red = (self._chance(count, 0.3) & inside).view(-1, 1, 1, 1)
        coarse = torch.lerp(coarse, self._red_out, red * self._between(0.5, 0.95, count, 1, 1, 1))
        spoilt = F.interpolate(coarse, (self._side, self._side), mode="bilinear")
        dark = (self._chance(count, 0.12) & inside).view(-1, 1, 1, 1)
        spoilt = torch.where(dark, pictures * self._between(0.04, 0.14, count, 1, 1, 1), spoilt)
        chosen = self._chance(count, 0.06)[:, None]
        return replace(
            batch,
            pictures=torch.where(chosen[..., None, None], spoilt, pictures),
            view=torch.where(chosen & inside[:, None], self._only_poor, batch.view),
            light=batch.light | chosen,
            site=batch.site | chosen,
            labels=torch.where(chosen, -1, batch.labels),
            searched=batch.searched & ~chosen,
            outlined=batch.outlined & ~chosen,
        )

    def _recolour(self, batch: Batch) -> Batch:
        count = len(batch.pictures)
        # Some go far enough to pass for another light mode, so their light is no longer known.
        far = self._chance(count, 0.15)[:, None]
        reach = torch.where(far, 2.5, 1.0)[..., None, None]

        def factor(spread: float, channels: int) -> Tensor:
            return self._between(-spread, spread, count, channels, 1, 1).exp()

        pictures = batch.pictures.clamp(1e-4, 1) ** (factor(0.35, 1) * factor(0.1, 3) ** reach)
        grey = pictures.mean(1, keepdim=True)
        pictures = grey + (pictures - grey) * 0.9 * factor(0.33, 1) ** reach
        pictures = pictures * factor(0.25, 1) * factor(0.1, 3) ** reach
        shading = F.interpolate(
            self._between(0.75, 1.2, count, 1, 3, 3), self._side, mode="bilinear"
        )
        return replace(batch, pictures=pictures * shading, light=batch.light | far)

    def _refocus(self, pictures: Tensor) -> Tensor:
        """Sets differ in sharpness and grain, which must not give away the set."""
        count = len(pictures)
        soft = F.interpolate(F.avg_pool2d(pictures, 2), self._side, mode="bilinear")
        pictures = torch.lerp(soft, pictures, self._between(-0.3, 2.2, count, 1, 1, 1).clamp(min=0))
        grain = torch.randn_like(pictures[:, :1]) * self._between(0, 0.15, count, 1, 1, 1) ** 2
        return pictures + grain

    def _overprint(self, batch: Batch) -> Batch:
        chosen = torch.randint(len(self._graphics), (len(batch.pictures),), device=self._device)
        ink, opacity = torch.split(self._graphics[chosen], [3, 1], dim=1)
        centres = (batch.boxes[..., :2] + batch.boxes[..., 2:] - 1)[:, None]
        hidden = (
            F.grid_sample(F.avg_pool2d(opacity, 8), centres, align_corners=False)[:, 0, 0] > 0.7
        )
        pictures = batch.pictures * (1 - opacity) + ink
        return replace(batch, pictures=pictures, labels=torch.where(hidden, -1, batch.labels))

    def _between(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self._device).uniform_(low, high)

    def _chance(self, count: int, chance: float) -> Tensor:
        return torch.rand(count, device=self._device) < chance


def _blur(images: Tensor) -> Tensor:
    return F.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
