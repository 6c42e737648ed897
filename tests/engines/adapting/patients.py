"""SIMULATED patients: the phantom with a duodenum, each with mucosa, a hand and a processor."""

from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from appliance.capture.encoder import Encoder
from engines.evaluation.filming import PROCESSORS, SCREEN, Scope
from engines.phantom.camera import photograph
from engines.phantom.route import EXAM, Waypoint, pose_at
from engines.phantom.stomach import Noise, Stomach
from engines.scoring.labels import Span

RATE_HZ = 6
_DOWN_THE_DUODENUM = (
    Waypoint(0, "duodenum", (-12, -10, 0.2), (-20, -10.6, 0), (0, 0, 1)),
    Waypoint(1, "duodenum", (-15, -9.8, 0), (-23, -10, 0.8), (0, 0, 1)),
)
_VIEWS = {
    "oesophagus": (EXAM, 1, 4), "body": (EXAM, 7.5, 11), "antrum": (EXAM, 18.8, 20),
    "duodenum": (_DOWN_THE_DUODENUM, 0, 1),
}  # fmt: skip
ROUTE = tuple(_VIEWS)
_stomach = cache(Stomach)


class Duodenum:
    """A bending tube with circular folds, which the phantom's own bulb lacks."""

    def __init__(self, noise):
        self.noise = noise

    def clearance(self, points):
        x, y, z = points.unbind(-1)
        folds = (0.5 + 0.5 * torch.cos(6 * x + 2.5 * self.noise(points, 0.5))) ** 2
        return 0.7 * (1.9 - 0.4 * folds - torch.hypot(y + 10 + 0.02 * (x + 12) ** 2, z))

    def normal(self, points):
        steps = 0.02 * torch.eye(3)
        slopes = [self.clearance(points + step) - self.clearance(points - step) for step in steps]
        return torch.nn.functional.normalize(torch.stack(slopes, -1), dim=-1)


def view(region, rng, side=192):
    route, first_s, last_s = _VIEWS[region]
    pose = pose_at(route, rng.uniform(first_s, last_s))
    turn = Rotation.from_rotvec(rng.normal(0, (0.08, 0.08, 0.5))).as_matrix()
    organ = Duodenum(_stomach().noise) if region == "duodenum" else _stomach()
    return photograph(organ, replace(pose, axes=pose.axes @ turn), (side, side))[0]


def record(path, seed, seconds=2, route=ROUTE):
    """Writes one patient's video, and returns what it shows."""
    rng, spans = np.random.default_rng(seed), []
    scope, _stomach().noise = Scope(PROCESSORS[seed % 3], rng), Noise(seed)
    with closing(Encoder(path, SCREEN, RATE_HZ, True, preset="ultrafast", crf="20")) as encoder:
        for number, region in enumerate(route):
            times_s = number * seconds + np.arange(seconds * RATE_HZ) / RATE_HZ
            for time_s, seen in zip(times_s, scope.film(view(region, rng), times_s), strict=True):
                encoder.write(scope.screen(seen, time_s), time_s)
            spans.append(Span(times_s[0], times_s[-1] + 0.05, (region,)))
    return spans
