"""The phantom's anatomy, as a field of distances to the nearest wall.

Lengths are centimetres from the cardia: x to the patient's left, y to the head, z to the front.
"""

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch import Tensor
from torch.nn import functional as F

_LOW, _HIGH = torch.tensor([-14.0, -19.0, -6.0]), torch.tensor([11.0, 22.0, 6.0])
_VOXEL = 0.11

# Centre lines, as x, y and radius.
_OESOPHAGUS = [(0, 21, 1.0), (0, 14, 1.15), (0, 7, 1.2), (0.1, 3.2, 1.0), (1.2, 0.2, 0.7)]
_STOMACH = [
    (5.2, 0.8, 4.0),
    (4.7, -3, 4.3),
    (4.9, -7.5, 3.8),
    (3.3, -11.8, 3.4),
    (-0.6, -13.9, 2.9),
    (-4.3, -13.0, 2.6),
    (-6.3, -11.6, 2.2),
]
_DUODENUM = [(-7.4, -10.8, 0.5), (-8.6, -10.0, 0.42), (-10.4, -8.7, 1.3), (-11.4, -8.0, 1.6)]

POLYP_CENTRE = torch.tensor([-3.95, -14.9, 1.92])
POLYP_RADIUS = 0.55


class Noise:
    """Smooth seeded noise in space, from -1 to 1, with features about `1 / frequency` across."""

    def __init__(self, seed: int) -> None:
        coarse = torch.rand(1, 1, 32, 32, 32, generator=torch.Generator().manual_seed(seed))
        cells = F.interpolate(coarse * 2 - 1, scale_factor=4, mode="trilinear")
        self._cells = F.avg_pool3d(cells, 3, 1) * 1.8

    def __call__(self, points: Tensor, frequency: float) -> Tensor:
        # A skewed basis hides the lattice.
        skew = torch.tensor([[0.0, 0.8, 0.6], [-0.8, 0.36, -0.48], [-0.6, -0.48, 0.64]])
        return _lookup(self._cells, points @ skew * (frequency / 16), "reflection")[..., 0]


class Stomach:
    def __init__(self) -> None:
        self.noise = Noise(seed=1)
        axes = [torch.arange(float(a), float(b), _VOXEL) for a, b in zip(_LOW, _HIGH, strict=True)]
        self._high = torch.stack([axis[-1] for axis in axes])
        z, y, x = torch.meshgrid(*reversed(axes), indexing="ij")
        field = self._shape(torch.stack([x, y, z], dim=-1))[None, None]
        self._field = F.avg_pool3d(F.pad(field, [1] * 6, mode="replicate"), 3, 1)
        self._slope = torch.cat(torch.gradient(self._field, dim=(4, 3, 2)), dim=1)

    def clearance(self, points: Tensor) -> Tensor:
        """Distance to the wall: positive in the lumen."""
        return _lookup(self._field, self._in_grid(points), "border")[..., 0]

    def normal(self, points: Tensor) -> Tensor:
        return F.normalize(_lookup(self._slope, self._in_grid(points), "border"), dim=-1)

    def _in_grid(self, points: Tensor) -> Tensor:
        return (points - _LOW) / (self._high - _LOW) * 2 - 1

    def _shape(self, points: Tensor) -> Tensor:
        x, y, z = points.unbind(-1)
        wander = self.noise(points, 0.45)
        stomach = _tube(points, _STOMACH) + 0.16 * self.noise(points, 0.35)

        around = torch.atan2(z, x - 4.4)  # 0 on the greater curve, where the rugae run
        ridges = torch.cos(around * 21 + 2.6 * wander + 1.3 * self.noise(points, 1.1)) * 0.5 + 0.5
        in_body = torch.sigmoid(y + 12.5) * torch.sigmoid(-y + 0.5) * torch.sigmoid(x - 2.0)
        stomach -= 0.5 * ridges**1.6 * in_body * (0.62 + 0.38 * torch.cos(around))
        antral_wave = torch.exp(-(((x * 0.9 - y * 0.42 + wander * 0.3 - 0.9) / 0.5) ** 2))
        stomach -= (0.24 + 0.2 * self.noise(points, 0.6)) * antral_wave * (y < -9)
        incisura = torch.exp(-(((x + 0.3 + (y + 11) * -0.25) / 0.55) ** 2))
        stomach -= 0.9 * incisura * torch.sigmoid((y + 13.2) * 2) * (y < -8)

        gullet = _tube(points, _OESOPHAGUS) + 0.05 * torch.sin(y * 2.1 + wander * 2)
        gullet += 0.05 * torch.cos(torch.atan2(z, x) * 5 + wander * 3) + 0.08 * wander
        lumen = _soft_max(_soft_max(stomach, gullet, 0.25), _tube(points, _DUODENUM), 0.15)
        polyp = (points - POLYP_CENTRE).norm(dim=-1) - POLYP_RADIUS + 0.04 * self.noise(points, 2.6)
        return -_soft_max(-lumen, -polyp, 0.03)


def _tube(points: Tensor, centre_line: list[tuple[float, float, float]]) -> Tensor:
    count = len(centre_line)
    beads = CubicSpline(range(count), centre_line)(np.linspace(0, count - 1, count * 14))
    x, y, depth_squared = points[:1, ..., 0], points[:1, ..., 1], points[:, :1, :1, 2] ** 2
    inside = torch.full(points.shape[:-1], -99.0)
    for centre_x, centre_y, radius in beads.tolist():
        distance = ((x - centre_x) ** 2 + (y - centre_y) ** 2 + depth_squared).sqrt_()
        torch.maximum(inside, radius - distance, out=inside)
    return inside


def _soft_max(a: Tensor, b: Tensor, softness: float) -> Tensor:
    return torch.logaddexp(a / softness, b / softness) * softness


def _lookup(volume: Tensor, points: Tensor, padding: str) -> Tensor:
    grid = points.reshape(1, 1, 1, -1, 3)
    values = F.grid_sample(volume, grid, padding_mode=padding, align_corners=True)
    return values[0, :, 0, 0].T.reshape(*points.shape[:-1], volume.shape[1])
