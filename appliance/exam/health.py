"""The faults that the box has at one moment."""

from dataclasses import dataclass

from appliance.language.phrase import Phrase

STUCK_AFTER_S = 15
STALLED = Phrase("Analysis has stopped")
NO_SIGNAL, BARS = Phrase("No signal"), Phrase("Colour bars")
UNCHANGED = Phrase("The video has not changed for {seconds} s", seconds=STUCK_AFTER_S)


@dataclass(frozen=True)
class Health:
    """Each part's fault, or None."""

    video: str | None = None
    analysis: str | None = None
    record: str | None = None
    lamp: str | None = None
    pedal: str | None = None
    barcode: str | None = None
    monitor: str | None = None
    service: str | None = None

    @property
    def faults(self) -> list[str]:
        devices = self.monitor, self.lamp, self.pedal, self.barcode, self.service
        return list(filter(None, (self.analysis, self.record, self.video, *devices)))

    def alarms(self, needs_picture: bool) -> list[str]:
        """Those that cost the guidance or the record. Between cases a scope is often unplugged."""
        expected = (UNCHANGED,) if needs_picture else (UNCHANGED, NO_SIGNAL, BARS)
        video = None if self.video in expected else self.video
        return list(filter(None, (self.analysis, self.record, video, self.monitor)))

    @property
    def caution(self) -> str | None:
        """The first fault that the exam can go on with."""
        unchanged = UNCHANGED if self.video == UNCHANGED else None
        return next(
            filter(None, (unchanged, self.lamp, self.pedal, self.barcode, self.service)), None
        )
