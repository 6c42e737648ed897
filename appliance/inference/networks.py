"""A pack's live graphs, started on the configured backend."""

from dataclasses import dataclass

from appliance.inference.engine import Engine, start_engine
from appliance.inference.history import History, start_history
from appliance.inference.pack import Pack
from appliance.settings import Settings


@dataclass(frozen=True)
class Networks:
    engine: Engine
    history: History
    fault: str | None = None
    """Set while a fallback stands in for the configured backend."""


def start_networks(pack: Pack, settings: Settings) -> Networks:
    return Networks(start_engine(pack, settings.inference), start_history(pack, settings.inference))
