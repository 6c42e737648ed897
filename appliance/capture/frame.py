"""One screen from the processor, and where frames come from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Protocol

from appliance.geometry import Image

Origin = Literal["live", "replay", "simulated"]

SIMULATED_TAG = "gastrowatch: SIMULATED"
"""The comment that a video carries when it was rendered, or made from one that was."""


@dataclass(frozen=True)
class Frame:
    number: int
    time_s: float
    """On the source's own steady clock."""
    screen: Image
    received_s: float
    """When it was decoded, by `time.perf_counter`."""


class Source(Protocol):
    origin: Origin
    rate_hz: float | None
    """None for unrelated stills."""
    frame_count: int | None
    fault: str | None
    """Why frames are not arriving as they should."""

    def frames(self) -> Iterator[Frame | None]:
        """Yield frames as they come. A device with nothing to give yields None now and then."""
