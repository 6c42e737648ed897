"""Scores the text finder alone, on fold 0 of a set that it never trained on.

python -m tests.benchmarks.text_removal DATA_FOLDER
"""

import csv
import sys
from pathlib import Path

import cv2
import numpy as np

from appliance.capture.layout import octagon
from appliance.privacy.redaction import BLANK, Redactor
from tests.fakes import write

NOTHING_STILL = np.zeros((64, 64), bool)
INKS = [(255, 255, 255), (255, 255, 255), (0, 255, 0), (0, 255, 255), (0, 0, 0)]
NAME, TRIES = "Test Patient 0042", 10


def blanked(redactor, picture):
    return (redactor.redact(picture.copy(), octagon(0), NOTHING_STILL) == BLANK).all(axis=2)


def main(data):
    with (data / "gastrohun-sample" / "index.csv").open() as index:
        files = [row["file"] for row in csv.DictReader(index) if row["fold"] == "0"]
    pictures = [
        cv2.resize(cv2.imread(str(data / "gastrohun-sample" / f)), (1350, 1080)) for f in files
    ]
    redactor, rng, hidden = Redactor(), np.random.default_rng(0), []
    for picture in pictures * TRIES:
        scale, ink = np.exp(rng.uniform(np.log(0.6), np.log(2.5))), INKS[rng.integers(len(INKS))]
        at = int(rng.integers(20, 550)), int(rng.integers(100, 1000))
        named = write(picture.copy(), NAME, at, scale, ink)
        strokes = cv2.absdiff(named, picture).max(axis=2) > 40
        if strokes.any():
            hidden.append(blanked(redactor, named)[strokes].mean())
    lost = [blanked(redactor, picture).mean() for picture in pictures]
    print(f"Names wholly hidden: {sum(share == 1 for share in hidden)} of {len(hidden)}")
    print(f"Names at least 90% hidden: {sum(share >= 0.9 for share in hidden)}")
    print(
        f"Clean ones patched: {np.count_nonzero(lost)} of {len(lost)}, {np.mean(lost):.2%} of area"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
