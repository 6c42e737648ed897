"""Several videos played as one, as when a recorder cuts an exam into files."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from appliance.capture.frame import Frame, Origin
from appliance.capture.video import VideoFile
from appliance.errors import UserError


class VideoParts:
    fault: str | None = None
    frame_count: int | None = None

    def __init__(self, parts: Sequence[VideoFile]) -> None:
        self._parts = parts
        simulated = any(part.origin == "simulated" for part in parts)
        self.origin: Origin = "simulated" if simulated else "replay"
        self.rate_hz: float | None = min(part.rate_hz or 1 for part in parts)
        self.ends_s: list[float] = []
        """Of each part that has been played."""

    def frames(self) -> Iterator[Frame]:
        number, end_s = 0, 0.0
        for part in self._parts:
            start_s = end_s
            try:
                for frame in part.frames():
                    yield replace(frame, number=number, time_s=start_s + frame.time_s)
                    number, end_s = number + 1, start_s + frame.time_s + 1 / (part.rate_hz or 1)
            except UserError as error:
                self.fault = str(error)
                raise
            self.ends_s.append(end_s)
