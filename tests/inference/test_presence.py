import cv2
import numpy as np
import pytest

from appliance import bundled
from appliance.exam.observation import Presence
from appliance.inference.clarity import clarity
from appliance.inference.heads import Reading
from appliance.inference.pack import load_pack
from appliance.inference.presence import judge_presence
from tests.fakes import mucosa

RED, GREEN, BLACK, UNLIT = (60, 80, 200), (120, 140, 110), (3, 4, 14), (2, 2, 4)


def verdict(colour, inside, graded_at, familiarity=0.9):
    view, light = {"outside": 1 - inside}, {"white": 0.0, "enhanced": 1.0}
    pixels = np.full((64, 64, 3), colour, np.uint8)
    return judge_presence(pixels, Reading(view, light, {}, familiarity, (), {}), graded_at, 0.5)


def test_enhanced_light_excuses_an_ungraded_pack_nothing():
    assert verdict(RED, 0.99, None) == (Presence.INSIDE, False)
    assert verdict(GREEN, 0.99, None) == verdict(RED, 0.8, None) == (Presence.UNSURE, False)


def test_a_graded_pack_is_taken_at_its_threshold_in_any_colour():
    assert verdict(GREEN, 0.96, 0.95) == (Presence.INSIDE, False)
    assert verdict(GREEN, 0.94, 0.95) == (Presence.UNSURE, False)
    assert verdict(RED, 0.2, 0.95) == (Presence.OUTSIDE, False)


def test_a_dark_or_unfamiliar_red_view_is_neither_stored_nor_a_withdrawal():
    assert verdict(BLACK, 0.1, 0.95) == verdict(UNLIT, 0.99, 0.95) == (Presence.UNSURE, False)
    assert verdict(BLACK, 0.99, 0.95) == verdict(RED, 0.99, 0.95, 0.1) == (Presence.UNSURE, True)


def test_presence_has_a_grade_only_if_both_sides_were_measured():
    manifest = load_pack(bundled.STARTER_PACK).manifest
    assert manifest.abilities.presence == manifest.thresholds["presence"]
    found = manifest.evidence["presence"]
    one_sided = found.model_copy(update={"classes": {"inside": found.classes["inside"]}})
    assert (
        manifest.model_copy(update={"evidence": {"presence": one_sided}}).abilities.presence is None
    )


def is_legible(picture):
    return clarity(picture, cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY))[1]


@pytest.mark.parametrize("feature", ["fold", "glint", "none"])
def test_smooth_mucosa_is_blurred_only_if_its_edges_and_glints_are(feature):
    picture = cv2.GaussianBlur(cv2.resize(mucosa(), (256, 256)), (0, 0), 30)
    if feature == "fold":
        picture[:110] //= 3
    elif feature == "glint":
        cv2.circle(picture, (128, 128), 12, (255, 255, 255), -1)
    assert is_legible(picture)
    assert is_legible(cv2.GaussianBlur(picture, (0, 0), 4)) == (feature == "none")
