"""One frame's results as JSON, for `analyse` and `--frames`."""

from collections.abc import Mapping
from typing import Any

from appliance.capture.screen import Picture
from appliance.exam.observation import Lesion, Observation
from appliance.geometry import place


def frame_report(
    picture: Picture | None, seen: Observation, region: str | None, shown: list[Lesion]
) -> dict[str, Any]:
    """Raw chances are given even for outputs that are off. A mark may outlast its detection."""
    lesions = [*seen.lesions, *(lesion for lesion in shown if lesion not in seen.lesions)]
    return {
        "signal": seen.signal.value,
        "picture": picture.layout.box if picture else None,
        "presence": seen.presence.value,
        "clear": seen.clear,
        "obscured": seen.obscured,
        "light": seen.light,
        "region": region,
        "regions": rounded(seen.regions),
        "stations": rounded(seen.stations),
        "lesions": [_lesion(found, picture, found in shown) for found in lesions]
        if picture
        else [],
    }


def rounded(chances: Mapping[str, float]) -> dict[str, float]:
    return {name: round(chance, 4) for name, chance in chances.items()}


def _lesion(lesion: Lesion, picture: Picture, shown: bool) -> dict[str, Any]:
    corners = (place((x, y, x, y), picture.layout.box)[:2] for x, y in lesion.outline)
    return {
        "box": [round(edge, 1) for edge in place(lesion.box, picture.layout.box)],
        "label": lesion.label,
        "score": round(lesion.score, 4),
        "shown": shown,
        "outline": [[round(x), round(y)] for x, y in corners],
    }
