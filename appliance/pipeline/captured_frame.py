"""A frame with its picture cut out. That is done as it is captured, while the last is analysed."""

from dataclasses import dataclass, replace

from appliance.capture.frame import Frame
from appliance.capture.screen import Picture
from appliance.exam.observation import Signal


@dataclass(frozen=True)
class CapturedFrame:
    frame: Frame
    found: Picture | Signal

    @property
    def picture(self) -> Picture | None:
        return self.found if isinstance(self.found, Picture) else None

    def in_place_of(self, dropped: "CapturedFrame") -> "CapturedFrame":
        """It must not pass for a repeat of a picture that was never analysed, nor hide a cut."""
        if not (picture := self.picture) or not (missed := dropped.picture):
            return self
        repeat, cut = picture.repeat and missed.repeat, picture.cut or missed.cut
        return CapturedFrame(self.frame, replace(picture, repeat=repeat, cut=cut))
