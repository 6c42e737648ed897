"""Real stills, filmed as a hand-held scope would show them."""

import cv2
import numpy as np

from appliance.capture.layout import find_layout, whole_screen
from appliance.spreadsheet import read_table
from engines.evaluation.filming import PROCESSORS, Scope
from tests.fakes import ListSource

RATE_HZ = 4
CLIP = "video/gastroscopy-fujifilm.mp4"
ROOM = "outside/rooms/houses-0001.jpg"


def held_out(data, name, label=None):
    rows = read_table(data / name / "index.csv", "file", "fold")
    return [
        f"{name}/{row['file']}"
        for row in rows
        if row["fold"] == "0" and label in (None, row.get("label"))
    ]


def filmed(data, *visits):
    """Each visit is a still and its seconds."""

    def screens():
        scope, start_s = Scope(PROCESSORS[0], np.random.default_rng(0)), 0
        for file, length_s in visits:
            screen = cv2.imread(str(data / file))
            layout = find_layout(screen) or whole_screen(screen.shape[1::-1])
            times_s = np.arange(start_s, start_s := start_s + length_s, 1 / RATE_HZ)
            yield from map(scope.screen, scope.film(layout.unmasked(screen), times_s), times_s)

    return ListSource(screens(), RATE_HZ)


def opening(data):
    oesophagus, body = (
        held_out(data, "simula-upper", "z-line"),
        held_out(data, "gastrohun-sample", "G3"),
    )
    return [(ROOM, 2), (oesophagus[0], 3), (oesophagus[1], 3), (body[0], 4)]
