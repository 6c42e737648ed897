"""All that one frame of the overlay shows."""

from dataclasses import dataclass, replace

from appliance.capture.screen import Picture
from appliance.clinical.identity import Identity
from appliance.exam.health import STALLED, Health
from appliance.exam.observation import Observation, Signal
from appliance.exam.view import View
from appliance.inference.characterisation import ShownAnswer
from appliance.media.gallery import Thumbnail
from appliance.privacy.gate import Candidate


@dataclass(frozen=True)
class Scene:
    view: View
    seen: Observation
    picture: Picture | None
    """For the monitor alone."""
    candidate: Candidate | None
    """The same, for whatever stores or serves it."""
    health: Health
    received_s: float | None
    """When its frame was decoded, or None if no frame came."""
    answers_shown: tuple[ShownAnswer, ...] = ()
    magnified: bool = False
    notice: str | None = None
    """Something to say between exams."""
    console: str = ""
    """Its addresses, to show between exams."""
    thumbnails: tuple[Thumbnail, ...] = ()
    saved: bool = False
    """All of the last exam is on the disk."""
    patient: Identity | None = None
    """The next case's, for the monitor alone."""
    is_stored: bool = False

    def for_storing(self) -> "Scene":
        """Without what only the monitor may show. A heat map has not been through the gate."""
        return replace(
            self,
            view=replace(self.view, accession="", next_accession=""),
            picture=None,
            answers_shown=tuple(ShownAnswer(answer.said, None) for answer in self.answers_shown),
            patient=None,
            is_stored=True,
        )

    def stalled(self) -> "Scene":
        """What is left to show when no newer scene comes."""
        return replace(
            self,
            view=replace(
                self.view,
                marks=(),
                region=None,
                station=None,
                prompt=None,
                site_to_confirm=None,
                reply=None,
                next_step=None,
            ),
            seen=Observation(self.seen.time_s, Signal.UNREAD),
            health=replace(self.health, analysis=STALLED),
            received_s=None,
            answers_shown=(),
        )
