"""A random rotation, zoom and shift for each picture of a batch, with its boxes and masks."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from engines.data.prepare import STRIDE, Batch


@dataclass(frozen=True)
class Pose:
    angle: Tensor
    across: Tensor
    """The share of the picture's width that stays in view. Below zero it is mirrored."""
    down: Tensor
    shift: Tensor

    def of_images(self, images: Tensor, side: int) -> Tensor:
        """Channels come first."""
        cos, sin = self.angle.cos(), self.angle.sin()
        x, y, shift = (
            column[:, None, None]
            for column in (
                torch.stack([self.across * cos, self.across * sin], 1),
                torch.stack([-self.down * sin, self.down * cos], 1),
                self.shift,
            )
        )
        steps = (torch.arange(side, device=images.device) + 0.5) * (2 / side) - 1
        grid = x * steps[:, None] + y * steps[:, None, None] + shift
        return F.grid_sample(images, grid, align_corners=False)

    def of_batch(self, batch: Batch, side: int) -> Batch:
        cos, sin, across, down = self.angle.cos(), self.angle.sin(), self.across, self.down
        back = torch.stack([cos / across, sin / across, -sin / down, cos / down], 1).view(-1, 2, 2)
        # A box is taken for the ellipse inside it, whose bounds do not swell as it turns.
        centres = (batch.boxes[..., :2] + batch.boxes[..., 2:] - 1 - self.shift[:, None]) @ back.mT
        radii = ((batch.boxes[..., 2:] - batch.boxes[..., :2]).square() @ back.mT.square()).sqrt()
        boxes = ((torch.cat([centres - radii, centres + radii], dim=-1) + 1) / 2).clamp(0, 1)
        return replace(
            batch,
            pictures=self.of_images(batch.pictures, side),
            boxes=boxes,
            labels=torch.where(area(boxes) > 0.3 * radii.prod(-1), batch.labels, -1),
            masks=F.avg_pool2d(self.of_images(batch.masks, 2 * side // STRIDE), 2),
        )


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)
