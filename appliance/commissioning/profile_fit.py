"""Whether a profile still describes what a card gives: its crop, colours and text masks."""

import cv2
import numpy as np

from appliance.capture.layout import Layout
from appliance.capture.profile import Profile
from appliance.clinical.wording import counted
from appliance.commissioning.checks import Checks, Result, failed, judged, not_checked, passed
from appliance.commissioning.colours import check_hues, check_levels
from appliance.commissioning.outline import covered, likeness
from appliance.commissioning.sampling import Sample
from appliance.commissioning.screen_survey import Survey
from appliance.commissioning.screen_text import text_areas
from appliance.geometry import Size, size_of

_LEAST_OVERLAP = 0.94
_MOST_SHIFT = 0.008  # of the screen's width; the finder itself gives up 0.003 on each side
_RECALIBRATE = "turn off the card's scaling and overscan; or run `gastrowatch calibrate --use`"


def check_fit(sample: Sample, found: Survey, profile: Profile | None) -> Checks:
    return {
        "crop": check_crop(found.layout, size_of(sample.screens[0]), found.profile.screen, profile),
        "levels": check_levels(sample.screens, found.profile, profile),
        "colour": check_hues(sample.screens, found.layout, sample.bars, profile),
        "text masks": _check_masks(found, profile),
    }


def check_crop(found: Layout, on: Size, screen: Size, profile: Profile | None) -> Result:
    """`found` is on a copy of the `screen` that has been narrowed to the size `on`."""
    scale = screen[0] / on[0]
    if profile is None:
        x, y, width, height = (round(n * scale) for n in (*found.box[:2], *found.size))
        return passed(f"found, with no profile: {width}x{height} at {x}, {y}")
    if not (profile.layout_on(screen) and (wanted := profile.layout_on(on))):
        shapes = "the profile is for {}x{}, and the screen is {}x{}".format(
            *profile.screen, *screen
        )
        return failed(shapes, _RECALIBRATE)
    overlap = likeness(covered(found, on), covered(wanted, on))
    shift = np.abs(np.subtract(found.box, wanted.box)).max()
    return judged(
        overlap >= _LEAST_OVERLAP and shift <= _MOST_SHIFT * on[0],
        f"{overlap:.0%} overlap with the profile, edges within {shift * scale:.0f} px",
        _RECALIBRATE,
    )


def _check_masks(found: Survey, profile: Profile | None) -> Result:
    ink = found.lettering.ink
    if profile is None:
        return not_checked(
            "no profile is in use, so text is looked for on each picture",
            "for fixed masks as well, run `gastrowatch calibrate --use`",
        )
    if not (layout := profile.layout_on(size_of(ink))):
        return not_checked("the profile is for another screen", "mend the crop first")
    kept = layout.without_rim.cut(cv2.merge([ink.astype(np.uint8)] * 3))[..., 0] > 0
    if bare := text_areas(kept):
        scale = found.profile.screen[0] / ink.shape[1]
        x, y = (round((bare[0][n] + layout.box[n]) * scale) for n in (0, 1))
        figure = f"{counted(len(bare), 'line')} of text on the picture unmasked, from {x}, {y}"
        return failed(figure, _RECALIBRATE)
    if profile.text and not found.profile.text:
        return not_checked("there is no text on the screen", "enter a made-up patient, and repeat")
    if not found.lettering.scene_moved:
        return not_checked("the scene stood still", "repeat, and keep the scope moving")
    return passed(f"none of {counted(len(found.profile.text), 'text area')} is left on the picture")
