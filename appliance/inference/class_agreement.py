"""Whether two runs of a network decide alike: class by class, at the pack's own thresholds."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import av
import numpy as np

from appliance import bundled
from appliance.capture.frame import Frame
from appliance.capture.screen import Picture, Screen
from appliance.geometry import Array
from appliance.inference.heads import Reading, graph_input
from appliance.inference.manifest import Manifest

_CLOSE_CALL = 0.15
"""Rounding alone carries a chance this far, and so across a threshold that it lay near."""
_MOST_CHANGED = 0.2


def changed_class(
    manifest: Manifest, found: Sequence[Reading], reference: Sequence[Reading]
) -> str | None:
    """Names the worst class, if one is decided otherwise in over a fifth of its pictures.

    Pooled figures would hide the loss of a rare class. One picture alone fails no class.
    """
    present: Counter[str] = Counter()
    changed: Counter[str] = Counter()
    for ours, theirs in zip(found, reference, strict=True):
        expected = _chances(manifest, theirs)
        for name, (chance, threshold) in _chances(manifest, ours).items():
            low, high = sorted((chance, expected[name][0]))
            present[name] += high >= threshold
            changed[name] += low < threshold <= high and high - low > _CLOSE_CALL
    for name, count in changed.most_common():
        if count > max(1, _MOST_CHANGED * present[name]):
            return f"{name} in {count} of its {present[name]} pictures"
    return None


def _chances(manifest: Manifest, reading: Reading) -> dict[str, tuple[float, float]]:
    """Each class's chance and threshold. One that its grade turns off decides nothing."""
    on = manifest.abilities
    best = {lesion.label: lesion.score for lesion in reversed(reading.lesions)}
    chances = reading.regions | reading.stations | best
    thresholds = {**on.regions, **on.stations, **on.lesions}
    return {
        **{f"the {name} view": (reading.view[name], 0.5) for name in ("clear", "outside")},
        "enhanced light": (reading.light["enhanced"], 0.5),
        "familiarity": (reading.familiarity, manifest.thresholds["familiarity"]),
        **{name: (chances.get(name, 0.0), threshold) for name, threshold in thresholds.items()},
    }


def trial_pictures(golden: Sequence[Array], side: int) -> list[Array]:
    """The golden pictures and the phantom's key frames, each at four rolls of the scope."""
    batches = (*golden, *key_frames(side))
    return [np.rot90(batch, turns, (1, 2)).copy() for batch in batches for turns in range(4)]


@cache
def key_frames(side: int) -> list[Array]:
    with av.open(f"file:{bundled.PHANTOM_CLIP}") as container:
        container.streams.video[0].codec_context.skip_frame = "NONKEY"
        screens = [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
    found = (Screen(None, side).read_still(Frame(0, 0.0, screen, 0.0)) for screen in screens)
    return [graph_input(picture.pixels) for picture in found if isinstance(picture, Picture)]
