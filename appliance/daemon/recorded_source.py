"""A recording in place of the capture device, for proving a box with no tower at hand."""

import time
from collections.abc import Iterator

from appliance.capture.frame import Frame, Source

_TICK_S = 0.1


class RecordedSource:
    """When the recording ends it falls silent, as a card would, and the daemon goes on."""

    frame_count: int | None = None
    fault: str | None = None

    def __init__(self, recording: Source) -> None:
        self._recording, self.origin, self.rate_hz = recording, recording.origin, recording.rate_hz

    def frames(self) -> Iterator[Frame | None]:
        yield from self._recording.frames()
        while True:
            time.sleep(_TICK_S)
            yield None
