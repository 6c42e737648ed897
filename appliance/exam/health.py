"""The faults that the box has at one moment."""

from dataclasses import dataclass

STALLED = "Analysis has stopped"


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
