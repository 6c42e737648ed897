"""A pack whose presence has no grade may never have seen a room, so the starter pack checks it."""

from collections.abc import Callable

from appliance import bundled
from appliance.capture.screen import Picture
from appliance.exam.observation import Presence
from appliance.inference.backend import CpuBackend
from appliance.inference.engine import Engine
from appliance.inference.manifest import LIVE_GRAPH
from appliance.inference.pack import Pack, load_pack


def second_opinion_for(pack: Pack) -> Callable[[Picture], Presence] | None:
    """None for a pack that needs none."""
    if pack.manifest.abilities.presence is not None:
        return None
    starter = load_pack(bundled.STARTER_PACK)
    engine = Engine(starter.manifest, CpuBackend(starter.graph(LIVE_GRAPH, "int8")))
    size = (starter.manifest.input_size,) * 2
    return lambda picture: engine.presence_of(picture.layout.cut(picture.frame.screen, size))
