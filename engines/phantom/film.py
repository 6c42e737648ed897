"""The demo's clip: the phantom exam on a processor-like screen, with its ground truth."""

import json
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from appliance.capture.encoder import Encoder
from appliance.capture.layout import Layout, octagon, outline_mask
from appliance.clinical.anatomy import REGIONS
from appliance.geometry import Box, Image, place
from appliance.terminal import track
from engines.phantom.camera import photograph
from engines.phantom.room import room_view
from engines.phantom.route import EXAM, pose_at
from engines.phantom.stomach import Stomach

RATE_HZ = 30
SCREEN = (1280, 720)
LAYOUT = Layout((400, 10, 1224, 710), octagon(0.16))
INSERTION_S = 2.0
WITHDRAWAL_S = INSERTION_S + EXAM[-1].time_s
LENGTH_S = WITHDRAWAL_S + 12
_RENDERED = (600, 510)
_PASSAGE_S = 0.4  # lips and pharynx pass as a blur


def film(path: Path, frames: Iterable[int] = range(round(LENGTH_S * RATE_HZ))) -> None:
    """Write the clip, and its ground truth as JSON beside it."""
    stomach, polyp_boxes = Stomach(), {}
    with closing(Encoder(path, SCREEN, RATE_HZ, True, crf="25", preset="slow")) as encoder:
        for number in track(frames, "Rendering"):
            picture, polyp = _scene(stomach, number / RATE_HZ)
            encoder.write(_screen(picture, number / RATE_HZ), number / RATE_HZ)
            if polyp:
                polyp_boxes[number] = [round(edge) for edge in place(polyp, LAYOUT.box)]
    visited = {point.region for point in EXAM}
    truth = {
        "origin": "SIMULATED",
        "picture": LAYOUT.box,
        "insertion_s": INSERTION_S,
        "withdrawal_s": WITHDRAWAL_S,
        "visited": [region for region in REGIONS if region in visited],
        "skipped": ["fundus"],
        "polyp_boxes": polyp_boxes,
    }
    path.with_suffix(".json").write_text(json.dumps(truth) + "\n")


def _scene(stomach: Stomach, time_s: float) -> tuple[Image, Box | None]:
    depth_s = min(time_s - INSERTION_S, WITHDRAWAL_S - time_s)
    if depth_s < 0:
        picture, polyp = room_view(time_s, _RENDERED), None
    else:
        picture, polyp = photograph(stomach, pose_at(EXAM, time_s - INSERTION_S), _RENDERED)
    if abs(depth_s) < _PASSAGE_S:
        picture = cv2.GaussianBlur(picture, (0, 0), 1 + 30 * (1 - abs(depth_s) / _PASSAGE_S))
    return picture, polyp


def _screen(picture: Image, time_s: float) -> Image:
    screen = np.full((SCREEN[1], SCREEN[0], 3), 12, np.uint8)
    left, top, right, bottom = LAYOUT.box
    enlarged = cv2.resize(picture, LAYOUT.size, interpolation=cv2.INTER_CUBIC)
    cv2.copyTo(enlarged, outline_mask(LAYOUT.outline, LAYOUT.size), screen[top:bottom, left:right])
    lines = {
        60: "SIMULATED EXAM",
        100: f"09:00:{int(time_s):02}",
        190: "ID: PHANTOM-0001",
        230: "NAME: RENDERED PHANTOM, NOT A PATIENT",  # long enough to lie over the picture
        600: "SCOPE: VIRTUAL",
        640: "LIGHT: WHITE",
    }
    for y, line in lines.items():
        cv2.putText(
            screen, line, (40, y), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (235,) * 3, 1, cv2.LINE_AA
        )
    return screen
