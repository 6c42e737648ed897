"""All that can be learnt of a processor's screen from a sample, and the profile that says it."""

from dataclasses import dataclass

import numpy as np
import tomlkit

from appliance.capture.layout import Layout
from appliance.capture.profile import Profile
from appliance.commissioning.colours import find_paint
from appliance.commissioning.outline import agreed_layout, covered, shape_of
from appliance.commissioning.sampling import Sample
from appliance.commissioning.screen_text import Lettering, find_lettering, text_areas
from appliance.errors import UserError
from appliance.geometry import Array, size_of

_MOST_MASKED = 0.4
_COMMENTS = {
    "picture": "x, y, width, height",
    "text": "always blanked",
    "paint": "with ink, the colours that a new capture card must match",
}


@dataclass(frozen=True)
class Survey:
    profile: Profile
    layout: Layout
    """On the sample's screens, as `lettering` is."""
    lettering: Lettering


def survey(sample: Sample) -> Survey:
    size = sample.size
    layout = agreed_layout(sample.screens) if size else None
    if not (size and layout):
        raise UserError(
            f"there is {sample.shown_instead} to calibrate on; connect a scope, switch its light"
            " on and aim it into a fist"
        )
    lettering = find_lettering(sample.screens, layout)
    scale = np.array(size * 2) / (size_of(sample.screens[0]) * 2)

    def enlarged(x: int, y: int, width: int, height: int) -> list[int]:
        left, top, right, bottom = map(round, np.array([x, y, x + width, y + height]) * scale)
        return [left, top, right - left, bottom - top]

    values = {
        "screen": size,
        "picture": enlarged(*layout.box[:2], *layout.size),
        **shape_of(layout),
        "text": [enlarged(*area) for area in text_areas(lettering.ink)],
        "paint": find_paint(sample.screens, layout, size),
        "ink": lettering.level,
    }
    profile = Profile.model_validate(values)
    if (masked := masked_share(profile)) > _MOST_MASKED:
        raise UserError(
            f"text would mask {masked:.0%} of the picture; close the processor's menus, and keep"
            " the scope moving"
        )
    return Survey(profile, layout, lettering)


def masks_of(profile: Profile) -> tuple[Array, Array]:
    """Which pixels of the screen are picture, and which are text."""
    layout, text = profile.layout_on(profile.screen), np.zeros(profile.screen[::-1], bool)
    assert layout
    for x, y, width, height in profile.text:
        text[y : y + height, x : x + width] = True
    return covered(layout, profile.screen), text


def masked_share(profile: Profile) -> float:
    picture, text = masks_of(profile)
    return float(text[picture].mean())


def profile_toml(profile: Profile) -> str:
    document = tomlkit.document()
    document.add(tomlkit.comment("A processor profile, written by `gastrowatch calibrate`."))
    for key, value in profile.model_dump(
        mode="json", exclude_unset=True, exclude_none=True
    ).items():
        if key in ("outline", "text", "paint"):
            rows, value = value, tomlkit.array().multiline(True)
            value.extend(map(_inline, rows))
        if key in _COMMENTS:
            document.add(tomlkit.comment(_COMMENTS[key]))
        document.add(key, value)
    return tomlkit.dumps(document)


def _inline(row: object) -> object:
    if not isinstance(row, dict):
        return row
    table = tomlkit.inline_table()
    table.update(row)
    return table
