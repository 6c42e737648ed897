"""Drawn tissue, and slide files of it. They test the plumbing, and are no evidence of accuracy."""

import json
import shutil
from functools import cache

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from appliance.bundled import SLIDE_PACK
from appliance.cli import gastrowatch
from appliance.slides.tiling import TILE

pytest.importorskip("openslide", reason="the slides extra is not installed")

_NUCLEI = {"negative": (60, 3), "adenoma": (150, 7), "carcinoma": (1500, 2)}


@cache
def tile(tier, seed=0):
    random, (count, radius) = np.random.default_rng(seed), _NUCLEI[tier]
    pixels = np.full((TILE, TILE, 3), (225, 160, 205), np.uint8)
    for x, y in random.integers(TILE, size=(count, 2)).tolist():
        cv2.circle(pixels, (x, y), radius, (80, 40, 140), -1)
    return pixels


def section(*rows):
    """A letter a tile: the first of its tier, or a dot for glass."""
    tiers = {tier[0]: tier for tier in _NUCLEI}
    glass = np.full((TILE, TILE, 3), 243, np.uint8)
    return np.vstack(
        [np.hstack([tile(tiers[x]) if x in tiers else glass for x in row]) for row in rows]
    )


def write_slide(path, pixels, mpp=1.0, levels=(1, 4)):
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "centimeter"} if mpp else {}
    with tifffile.TiffWriter(path) as file:
        for level in levels:
            small = cv2.resize(
                pixels, None, fx=1 / level, fy=1 / level, interpolation=cv2.INTER_AREA
            )
            file.write(small, tile=(256, 256), subfiletype=int(level > 1), metadata=None, **scale)
    return path


def write_field(path, pixels):
    cv2.imwrite(str(path), pixels[..., ::-1])
    return path


def trusting_pack(folder, **changes):
    """The colon pack, made to answer on anything. As it ships, it knows no drawn tile."""
    shutil.copytree(SLIDE_PACK, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    manifest = json.loads((SLIDE_PACK / "manifest.json").read_text())
    manifest |= {"farthest": 1e6, "other_from": 1} | changes
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return folder


def invoke(*arguments):
    """In this process, which spares each test a start."""
    return CliRunner().invoke(
        gastrowatch, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
    )


def lines_of(*arguments):
    return [json.loads(line) for line in invoke("slide", *arguments, "--json").stdout.splitlines()]


def tier_of(line):
    """The likeliest, or None where there is no answer."""
    return line["probabilities"] and max(line["probabilities"], key=line["probabilities"].get)
