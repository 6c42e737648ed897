"""What video does to a picture, and chosen stills never show."""

import torch
from torch import Tensor
from torch.nn import functional as F

_GLINTS = 3


def troubled(pictures: Tensor) -> Tensor:
    """With the smear, defocus, flicker and glare of a moving scope. Levels run from 0 to 1."""
    with pictures.device:
        return _troubled(pictures)


def _troubled(pictures: Tensor) -> Tensor:
    count, _, side, _ = pictures.shape

    def sometimes(chance: float, *shape: int) -> Tensor:
        return torch.rand(count, *shape, 1, 1) * (torch.rand(count, 1, 1, 1) < chance)

    small = F.avg_pool2d(pictures, 2)
    smears = [
        F.avg_pool2d(small, size, 1, (size[0] // 2, size[1] // 2), count_include_pad=False)
        for size in ((1, 7), (7, 1), (5, 5))
    ]
    smear = torch.stack(smears)[torch.randint(3, (count,)), torch.arange(count)]
    smear = F.interpolate(smear, side, mode="bilinear")
    pictures = torch.lerp(pictures, smear, (2 * sometimes(0.35, 1)).clamp(max=1))
    pictures = pictures * (0.1 * torch.randn(count, 1, 1, 1) - sometimes(0.15, 1)).exp()

    steps = torch.linspace(0, 1, side)
    centres, radii = torch.rand(2, count, _GLINTS, 1), 0.15 * torch.rand(2, count, _GLINTS, 1) ** 2
    across, down = (-((steps - centres) / (radii + 0.008)).square()).exp()
    glare = (2 * sometimes(0.35, _GLINTS)[..., 0] * down).mT @ across
    return torch.clamp(pictures + glare[:, None] * (pictures.amax(1, keepdim=True) > 0.05), 0, 1)
