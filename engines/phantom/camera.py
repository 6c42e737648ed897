"""What a wide-angle scope, lit from its own tip, sees of the phantom."""

import itertools

import torch
from torch import Tensor
from torch.nn import functional as F

from appliance.geometry import Box, Image, Size
from engines.phantom.route import Pose
from engines.phantom.stomach import POLYP_CENTRE, POLYP_RADIUS, Stomach

_HALF_VIEW = 1.08  # radians from the centre to the side
_SHAFT = torch.tensor([[0.1, 3.0, 0], [1.5, -0.4, 0.1], [3.5, -6, 0.9], [4.6, -11.5, 1.2]])
_SHAFT_RADIUS = 0.46


def photograph(stomach: Stomach, pose: Pose, size: Size) -> tuple[Image, Box | None]:
    """The picture, and the polyp's box in fractions of it when the polyp is in view."""
    origin = torch.tensor(pose.position, dtype=torch.float32)
    rays = _rays(size) @ torch.tensor(pose.axes.T, dtype=torch.float32)
    depth = _march(stomach, origin, rays, pose.retroflexed)
    points = origin + rays * depth[..., None]
    from_polyp = (points - POLYP_CENTRE).norm(dim=-1)

    normal = stomach.normal(points)
    colour = _mucosa(stomach, points, from_polyp)
    hollow = (stomach.clearance(points + 0.45 * normal) / 0.45).clamp(0.15, 1)
    ripple = torch.stack([stomach.noise(points + shift, 7.0) for shift in (0, 17, 31)], dim=-1)
    ripple += torch.stack([stomach.noise(points + shift, 19.0) for shift in (5, 9, 23)], dim=-1) / 2
    if pose.retroflexed:
        away = _from_shaft(points)
        on_shaft = (away.norm(dim=-1) < _SHAFT_RADIUS + 0.03)[..., None]
        band = ((points[..., 1:2] % 4.0) - 2.0).abs() < 0.06
        colour = torch.where(on_shaft, torch.where(band, 0.55, 0.016), colour)
        normal = torch.where(on_shaft, F.normalize(away, dim=-1), normal)

    facing = -(F.normalize(normal + 0.06 * ripple, dim=-1) * rays).sum(-1).clamp(max=0)
    wet = -(F.normalize(normal + 0.26 * ripple, dim=-1) * rays).sum(-1).clamp(max=0)
    reach = 1 / (1.2 + depth**1.75)
    light = reach * (0.3 + 0.7 * facing) * (0.35 + 0.65 * hollow)
    exposure = 0.72 / (0.65 * light.mean() + 0.35 * light.quantile(0.93))
    # Light that scatters under the surface comes back red, which warms every shadow.
    scene = colour * (light * exposure)[..., None] ** torch.tensor([1.13, 1.1, 0.95])
    scene += (torch.sigmoid((wet - 0.9993) * 4500) * reach * exposure * 1.6)[..., None]
    picture = (1 - torch.exp(-1.5 * scene)) ** (1 / 1.75)
    return (picture * 255).byte().numpy(), _bounds(from_polyp < POLYP_RADIUS + 0.05)


def _rays(size: Size) -> Tensor:
    width, height = size
    y, x = torch.meshgrid(
        torch.linspace(-0.85, 0.85, height), torch.linspace(-1, 1, width), indexing="ij"
    )
    angle = torch.hypot(x, y) * _HALF_VIEW
    spread = _HALF_VIEW * torch.sinc(angle / torch.pi)
    return torch.stack([x * spread, y * spread, torch.cos(angle)], dim=-1)


def _march(stomach: Stomach, origin: Tensor, rays: Tensor, with_shaft: bool) -> Tensor:
    """Depth along each ray. A coarse pass tells the fine one how far it may safely jump."""
    height, width = rays.shape[:2]
    depth = torch.zeros(height, width)
    if height > 100:
        coarse = _march(stomach, origin, rays[::3, ::3], with_shaft)[None, None]
        depth = 0.96 * F.interpolate(-F.max_pool2d(-coarse, 3, 1, 1), (height, width))[0, 0]
    flat_rays, flat_depth = rays.reshape(-1, 3), depth.view(-1)
    travelling = torch.arange(height * width)
    for _ in range(70):
        points = origin + flat_rays[travelling] * flat_depth[travelling, None]
        step = stomach.clearance(points)
        if with_shaft:
            step = torch.minimum(step, _from_shaft(points).norm(dim=-1) - _SHAFT_RADIUS)
        flat_depth[travelling] += 0.75 * step
        travelling = travelling[step.abs() > 0.004]
    return depth.clamp(0.05, 40)


def _from_shaft(points: Tensor) -> Tensor:
    """The shortest vector from the shaft's axis to each point."""
    nearest = torch.full_like(points, 99.0)
    for start, end in itertools.pairwise(_SHAFT):
        along = end - start
        reached = ((points - start) @ along / (along @ along)).clamp(0, 1)
        away = points - start - reached[..., None] * along
        closer = away.square().sum(-1, keepdim=True) < nearest.square().sum(-1, keepdim=True)
        nearest = torch.where(closer, away, nearest)
    return nearest


def _mucosa(stomach: Stomach, points: Tensor, from_polyp: Tensor) -> Tensor:
    """Linear BGR reflectance."""
    noise = stomach.noise
    x, y = points[..., 0], points[..., 1]
    blotches, grain = noise(points, 1.3), noise(points, 14.0) + noise(points, 5.0)
    squamous = torch.sigmoid((y - 2.6 + 0.5 * noise(points, 2.5)) * 14) * (x < 1.5)
    colour = _mix(torch.tensor([0.23, 0.35, 1.2]), (0.53, 0.57, 1.25), squamous)
    colour = _mix(colour, (0.21, 0.37, 1.2), torch.sigmoid(-x - 1) * (y < -5) * 0.7)
    colour = _mix(colour, (0.12, 0.15, 0.95), (0.2 + 0.2 * blotches + 0.16 * grain).clamp(0, 1))
    for frequency, thinness, strength in ((1.5, 26, 0.3), (3.6, 13, 0.22)):
        veins = torch.exp(-((noise(points + 0.07 * grain[..., None], frequency) * thinness) ** 2))
        visible = (0.45 + 0.9 * squamous) * torch.sigmoid(3 * noise(points + frequency, 0.8))
        colour = _mix(colour, (0.1, 0.08, 0.7), veins * strength * 2 * visible)
    on_polyp = torch.sigmoid((POLYP_RADIUS + 0.04 - from_polyp) * 40)
    return _mix(colour, (0.11, 0.12, 1.05), on_polyp * (0.6 + 0.25 * grain).clamp(0, 1))


def _mix(colour: Tensor, other: tuple[float, float, float], share: Tensor) -> Tensor:
    return colour + (torch.tensor(other) - colour) * share[..., None]


def _bounds(pixels: Tensor) -> Box | None:
    if pixels.float().mean() < 0.0008:
        return None
    rows, columns = torch.nonzero(pixels, as_tuple=True)
    height, width = pixels.shape
    left, right = int(columns.min()) / width, (int(columns.max()) + 1) / width
    return left, int(rows.min()) / height, right, (int(rows.max()) + 1) / height
