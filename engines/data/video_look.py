"""What sets a frame of video apart from a chosen still: its colour, light, blur, glints and foam.

Every set gets the same treatment, so that none of it can tell the network which organ it sees.
Images have their channels first, and levels from 0 to 1.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

_LIT = 0.06
_GLINTS = 12
_BUBBLES = 150


def between(low: float, high: float, like: Tensor, *shape: int) -> Tensor:
    """Uniform values, a row for each of `like`'s."""
    return torch.empty(len(like), *shape, device=like.device).uniform_(low, high)


def chance(share: float, like: Tensor, *shape: int) -> Tensor:
    return between(0, 1, like, *shape) < share


def some_rows(share: float, like: Tensor) -> Tensor:
    """A random share of the rows. Their count is drawn on the host, so a GPU need not wait."""
    count = int(share * len(like) + torch.rand(()))
    return torch.randperm(len(like), device=like.device)[:count]


def colour_transfer(images: Tensor, donors: Tensor, strength: Tensor) -> tuple[Tensor, Tensor]:
    """The power and gain of each channel that give an image its donor's mean and spread."""
    sparse = images[..., 2::5, 2::5]
    lit, logs = (sparse.amax(1, keepdim=True) > _LIT).float(), sparse.clamp(min=0.02).log()
    area = lit.sum((2, 3), keepdim=True).clamp(min=1)
    mean = (logs * lit).sum((2, 3), keepdim=True) / area
    spread = (((logs - mean).square() * lit).sum((2, 3), keepdim=True) / area).sqrt() + 0.05
    # Mostly one power for all channels, or shadows would take on colours that no scope shows.
    ratio = (spread[donors] / spread).log()
    power = (strength * (0.3 * ratio + 0.7 * ratio.mean(1, keepdim=True)).clamp(-0.5, 0.5)).exp()
    return power, (torch.lerp(mean, mean[donors], strength) - power * mean).exp()


def relit(images: Tensor) -> Tensor:
    """A lamp at the tip: what is near glares, and what is far or aside falls into the dark."""
    level = F.avg_pool2d(images[:, :1], 8)
    steps = torch.linspace(-1, 1, level.shape[-1], device=images.device)
    x, y = between(-0.9, 0.9, images, 2, 1, 1, 1).unbind(1)
    distance = (steps - x).square() + (steps[:, None] - y).square()
    depth = between(0, 1, images, 1, 1, 1) * F.avg_pool2d(level + 0.08, 3, 1, 1, False, False).log()
    light = (depth - between(0, 0.9, images, 1, 1, 1) * distance).exp()
    # The processor's exposure brings the mean back, more or less.
    kept = level.mean((2, 3), keepdim=True) / (level * light + 1e-3).mean((2, 3), keepdim=True)
    gain = (light * kept * between(-0.55, 0.15, images, 1, 1, 1).exp()).clamp(max=1.7)
    return images * F.interpolate(gain, images.shape[-1], mode="bilinear")


def blurred(images: Tensor, defocus: Tensor, smear: Tensor, reach: int) -> Tensor:
    """Defocus, and a smear in any direction. Each is a standard deviation in pixels."""
    if not len(images):
        return images
    steps = torch.arange(-reach, reach + 1, device=images.device)
    angle, defocus, smear = (
        x.view(-1, 1, 1) for x in (between(0, torch.pi, images), defocus, smear)
    )
    along = steps * angle.cos() + steps[:, None] * angle.sin()
    across = steps * angle.sin() - steps[:, None] * angle.cos()
    kernels = (-((along / defocus.hypot(smear)).square() + (across / defocus).square()) / 2).exp()
    kernels = (kernels / kernels.sum((1, 2), keepdim=True)).repeat_interleave(3, 0)[:, None]
    planes = F.pad(images, (reach,) * 4, mode="replicate").flatten(0, 1)[None]
    return F.conv2d(planes, kernels, groups=len(kernels)).view(images.shape)


def glinting(images: Tensor) -> Tensor:
    """A cluster of the lamp's reflections on wet mucosa."""
    steps = torch.linspace(0, 1, images.shape[-1], device=images.device)
    cluster, scatter = between(0.1, 0.9, images, 2, 1, 1), between(0.03, 0.4, images, 1, 1, 1)
    centres = cluster + scatter * between(-1, 1, images, 2, _GLINTS, 1)
    radii = 0.003 + 0.025 * between(0, 1, images, 1, _GLINTS, 1) ** 4
    radii = radii * between(0.6, 1.6, images, 2, _GLINTS, 1)
    across, down = (-((steps - centres) / radii).square()).exp().unbind(1)
    glare = (between(-1, 2, images, _GLINTS, 1).clamp(min=0) * down).mT @ across
    return (images + glare[:, None] * (images[:, :1] > _LIT)).clamp(max=1)


def foaming(images: Tensor) -> Tensor:
    """Under bubbles, which pale what they cover and have bright rims."""
    steps = torch.linspace(0, 1, images.shape[-1], device=images.device)
    x, y, size = between(0, 1, images, 3, _BUBBLES, 1, 1).unbind(1)
    radii = (0.25 + size**2) * between(0.04, 0.11, images, 1, 1, 1)
    beyond = ((steps - x).square() + (steps[:, None] - y).square()).sqrt_().sub_(radii)
    covered = (beyond.amin(1, keepdim=True) < 0) * between(0.1, 0.6, images, 1, 1, 1)
    rims = 1 - beyond.abs_().amin(1, keepdim=True) / between(0.003, 0.01, images, 1, 1, 1)
    white = between(0.7, 1, images, 1, 1, 1).repeat(1, 3, 1, 1)
    white[:, 2] *= 1 - 0.5 * between(0, 1, images, 1, 1) ** 3  # bile may stain it yellow
    opacity = covered.maximum(rims * between(0.5, 1, images, 1, 1, 1))
    return torch.lerp(images, white, opacity * (images[:, :1] > _LIT))
