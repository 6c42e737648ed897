"""The scope's path through the phantom, which is also the ground truth of where it looks."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation, Slerp

from appliance.geometry import Array

Point = tuple[float, float, float]


@dataclass(frozen=True)
class Waypoint:
    time_s: float
    region: str
    position: Point
    target: Point
    up: Point
    retroflexed: bool = False


@dataclass(frozen=True)
class Pose:
    position: Array
    axes: Array
    """Columns: the picture's right, its down, and forward."""
    regions: frozenset[str]
    """One region, or two while passing between them."""
    retroflexed: bool


_FRONT, _LEFT, _HEAD = (0, 0, 1), (-1, 0, 0), (0, 1, 0)

EXAM = (
    Waypoint(0.0, "oesophagus", (0, 19, 0), (0.2, 12, 0.3), _FRONT),
    Waypoint(3.0, "oesophagus", (0.1, 11, 0.1), (-0.3, 4, -0.3), _FRONT),
    Waypoint(5.0, "oesophagus", (0, 5.2, 0), (0.5, 1, 0), (-0.6, 0, 1)),
    Waypoint(5.8, "oesophagus", (0.3, 2.3, 0), (2, -1.5, 0), (-1, 0, 0.4)),
    Waypoint(6.8, "body", (2.6, -1.4, 0), (6, -9, 0), _LEFT),
    Waypoint(9.0, "body", (4.2, -3.8, 0.3), (6.6, -10, -1), _LEFT),
    Waypoint(11.5, "body", (4.8, -7.2, 0), (3.6, -14, 0.6), _LEFT),
    Waypoint(13.2, "antrum", (1.4, -13.6, 0), (-6, -13, -0.6), _HEAD),
    Waypoint(15.0, "antrum", (-1.2, -14.0, 0.2), (-6, -13.4, 0.9), _HEAD),
    Waypoint(17.0, "antrum", (-2.2, -13.9, 0.7), (-5, -14.2, 1.6), _HEAD),
    Waypoint(18.4, "antrum", (-2.3, -13.8, 0.6), (-5, -14.0, 1.3), _HEAD),
    Waypoint(20.0, "antrum", (-2.3, -13.7, 0), (-8.6, -11.4, 0.6), _HEAD),
    Waypoint(21.2, "antrum", (-1.8, -14.2, -0.6), (-7, -11.6, 0.4), _HEAD, True),
    Waypoint(22.6, "incisura", (-0.6, -15.0, -0.9), (-0.8, -10, 0), (1, 0, 0.3), True),
    Waypoint(25.4, "incisura", (0.2, -14.7, -1.0), (0, -10, 0.2), (1, 0, -0.2), True),
    Waypoint(27.0, "body-retroflexed", (3.2, -11.2, -0.6), (2.4, -2, 0), (1, 0, 1), True),
    Waypoint(30.2, "body-retroflexed", (3.2, -8.8, -0.9), (1.8, -1, -0.4), (0.6, 0, 1), True),
    Waypoint(30.8, "body", (3.6, -7.6, -2.2), (3.6, -7.6, -6), _HEAD),
    Waypoint(31.6, "body", (4.4, -5.6, -0.4), (5.4, -12, -0.5), _LEFT),
    Waypoint(33.2, "body", (2.6, -1.4, 0), (6, -9, 0), _LEFT),
    Waypoint(34.2, "oesophagus", (0.3, 2.3, 0), (2, -1.5, 0), (-1, 0, 0.4)),
    Waypoint(35.2, "oesophagus", (0, 6, 0), (0.3, 1, 0), (-0.6, 0, 1)),
    Waypoint(38.0, "oesophagus", (0, 19, 0), (0.2, 12, 0.3), _FRONT),
)
"""Never turns to the fundus: that is the demo's blind spot."""

FUNDUS = (
    Waypoint(0.0, "fundus", (4.4, -3.4, -1.2), (2.6, 1, 0), (-1, 0, 1), True),
    Waypoint(4.0, "fundus", (5.0, -2.0, -1.0), (4.5, 4, 0), (-1, 0, 0.4), True),
)
"""The view that the exam skips. It joins training, so the pack could have credited it."""


def pose_at(route: tuple[Waypoint, ...], time_s: float) -> Pose:
    times = [point.time_s for point in route]
    after = min(int(np.searchsorted(times, time_s, side="right")), len(route) - 1)
    before, following = route[after - 1], route[after]
    progress = (time_s - before.time_s) / (following.time_s - before.time_s)
    turn = Slerp([0, 1], Rotation.from_matrix([_axes(before), _axes(following)]))
    eased = progress * progress * (3 - 2 * progress)
    tremor = np.sin(np.outer([1.7, 2.3, 1.1], [time_s, 2.9 * time_s + 1])) @ [0.045, 0.014]
    return Pose(
        position=PchipInterpolator(times, [point.position for point in route])(time_s) + tremor,
        axes=(turn(eased) * Rotation.from_rotvec(tremor)).as_matrix(),
        regions=frozenset({before.region, following.region}),
        retroflexed=before.retroflexed,
    )


def _axes(point: Waypoint) -> Array:
    forward = np.subtract(point.target, point.position)
    right = np.cross(forward, point.up)
    axes = np.stack([right, np.cross(forward, right), forward], axis=1)
    return np.asarray(axes / np.linalg.norm(axes, axis=0))
