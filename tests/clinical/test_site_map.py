from itertools import combinations

import cv2
import numpy as np
import pytest

from appliance.clinical import stomach_drawing
from appliance.clinical.anatomy import REGIONS
from appliance.clinical.protocol import MOST_IN_A_REGION, Protocol, Site, load_protocol
from appliance.clinical.site_map import site_map
from tests.overlay.screens import PROTOCOLS


def centres_of(name):
    shapes = site_map(load_protocol(name)).shapes
    return {shape.site.name: np.array(shape.badge_at) for shape in shapes if shape.site}


def area_of(shape):
    mask = np.zeros(stomach_drawing.SIZE[::-1], np.uint8)
    return cv2.erode(cv2.fillPoly(mask, [np.int32(shape.outline)], 1), np.ones((3, 3))) > 0


def test_stations_lie_as_they_do_in_a_stomach():
    """Seen from the front, the lesser curve is on the left of the body and above the antrum."""
    at = centres_of("sss")
    assert at["A4"][1] < at["A3"][1] < at["A2"][1] < at["A1"][1]
    assert all(at[f"L{level}"][0] < at[f"G{level}"][0] for level in (2, 3))
    assert at["L1"][1] < at["G1"][1]
    assert at["A1"][0] < at["A6"][0] < at["A2"][0]
    for wall in "ALP":  # one wall, seen forward and in retroflexion
        others = (name for name in at if name[1] != "5")
        assert min(others, key=lambda n: np.hypot(*at[n] - at[f"{wall}5"])) == f"{wall}3"


def test_the_pylorus_is_at_the_antrums_far_end():
    drawn = site_map(load_protocol("weo"))
    pylorus = next(s for s in drawn.shapes if s.site and s.site.place == "pylorus")
    antrum = np.array(stomach_drawing.outlines()["antrum"])[:, 0]
    assert pylorus.badge_at[0] < antrum.min() + 0.2 * np.ptp(antrum)


@pytest.mark.parametrize("name", PROTOCOLS)
def test_every_site_is_drawn_in_its_own_words_and_covers_no_other(name):
    protocol = load_protocol(name)
    shapes = [shape for shape in site_map(protocol).shapes if shape.site]
    assert {shape.site for shape in shapes} == set(protocol.sites)
    assert all(shape.label.words == shape.site.title for shape in shapes if shape.label)
    assert all(text.size >= 23 for s in shapes for text in (s.label, s.letter) if text)
    placed = [area_of(shape) for shape in shapes if shape.site.positions]
    assert np.sum(placed, axis=0).max() <= 1


def test_there_is_room_for_the_largest_protocol_that_gives_no_places():
    sites = [
        Site(name=f"{region}{number}", title="Ours", region=region)
        for region in REGIONS
        for number in range(MOST_IN_A_REGION)
    ]
    drawn = site_map(Protocol(title="Ours", source="", sites=sites))
    centres = np.array([shape.badge_at for shape in drawn.shapes if shape.site])
    assert len(centres) == len(sites)
    assert min(np.hypot(*(a - b)) for a, b in combinations(centres, 2)) >= 28
    assert ((centres > 12) & (centres < np.subtract(stomach_drawing.SIZE, 12))).all()
