"""When an exam starts, stands by and ends, and which of those moments are in doubt."""

import math

from appliance.exam.events import BoundaryDoubted, Doubt
from appliance.exam.observation import Observation, Presence, Signal
from appliance.exam.passage import Passage
from appliance.exam.recognition import Recognition
from appliance.exam.view import Phase
from appliance.settings import ExamSettings

_TO_RECOGNISE_S = 30.0  # more time for a scope that went back in before the limit
_QUICKEST_RETURN_S = 2.0  # less time outside was probably water or an instrument on the lens
_DOUBTFUL_BREAK_S = 10.0
_DOUBTFUL_WAIT_S = 60.0
_QUICKEST_CHANGEOVER_S = 180.0


class Lifecycle:
    def __init__(self, settings: ExamSettings) -> None:
        self._limits = settings
        self._passage, self._recognition = Passage(), Recognition(settings.start_after_s)
        self.started_s: float | None = None
        self._now_s = self._outside_s = 0.0
        self._shown_s = self._moving_s = -math.inf
        """An exam's last picture from inside, and the last that was not frozen."""
        self.withdrawn = self._broken = self._unplugged = False
        """What has happened since then."""
        self._held_off = self._awaits_insertion = self._lost = False

    @property
    def elapsed_s(self) -> float:
        return 0.0 if self.started_s is None else self._shown_s - self.started_s

    @property
    def inside_s(self) -> float:
        """Less any time outside the body between two intubations."""
        return self.elapsed_s - self._outside_s

    @property
    def phase(self) -> Phase:
        if self._recognition.foreign:
            return Phase.STANDING_BY
        if self.started_s is None:
            return Phase.READY
        if self.withdrawn:
            return Phase.WITHDRAWN
        return Phase.WAITING if self._broken else Phase.RUNNING

    @property
    def ends_in_s(self) -> float:
        limit_s = self._limits.end_after_s
        if self._unplugged or not self.withdrawn:
            limit_s = max(limit_s, self._limits.end_without_picture_s)
        # The scope may have come out at any time during a freeze.
        return (self._moving_s if self._broken else self._shown_s) + limit_s - self._now_s

    @property
    def inserting(self) -> bool:
        return self._passage.entering and self._passage.inserted_s is None

    @property
    def past_pylorus(self) -> bool:
        return self._recognition.pylorus.passed

    @property
    def elsewhere(self) -> bool:
        """The views so far are too foreign to belong to a gastroscopy that may follow."""
        return self._recognition.mostly_foreign and not self._recognition.upper_gi

    @property
    def breaking(self) -> bool:
        return self._passage.breaking

    @property
    def insertion_seen(self) -> bool:
        return self._awaits_insertion or self._passage.insertion_seen

    @property
    def due(self) -> bool:
        """An exam should start."""
        recognised = self._recognition.upper_gi and self._passage.inside
        return self.started_s is None and recognised and not self._held_off

    def watch(self, seen: Observation, span_s: float) -> Observation:
        """Take every frame, and give it back with its chances on the route."""
        self._now_s = seen.time_s
        self._passage.step(seen)
        self._unplugged |= self._passage.unplugged
        if self._passage.breaking and not self._awaits_insertion:
            self._broken, self._held_off = True, False
            self._recognition.reset()  # what goes in next may be a colonoscope
        misread = self.started_s is not None and self._passage.approach_s < _QUICKEST_RETURN_S
        self._recognition.step(seen, span_s, self._passage.insertion_seen and not misread)
        return self._recognition.on_route(seen)

    def insist(self) -> None:
        """A person says that this is a gastroscopy."""
        self._recognition.insist()

    def begin(self) -> list[BoundaryDoubted]:
        entered_s = self._entered_s
        self._awaits_insertion = entered_s is None
        self.started_s = self._now_s if entered_s is None else entered_s
        doubts: dict[Doubt, bool] = {
            "insertion_not_seen": not self.insertion_seen,
            "soon_after_last": self.started_s - self._moving_s < _QUICKEST_CHANGEOVER_S,
            "recognised_late": self._now_s - self.started_s > _DOUBTFUL_WAIT_S,
        }
        self._shown_s = self._moving_s = self._now_s
        self._outside_s = 0.0
        self.withdrawn = self._broken = self._unplugged = self._held_off = self._lost = False
        return [BoundaryDoubted(0.0, doubt) for doubt, holds in doubts.items() if holds]

    def overdue(self) -> str | None:
        """Why the running exam is over by now, if it is."""
        still = self._now_s - self._moving_s >= self._limits.end_frozen_s
        if self._awaits_insertion:
            return "no_picture" if still else None
        entered_s = self._passage.entered_s
        grace_s = 0.0 if entered_s is None else min(self._now_s - entered_s, _TO_RECOGNISE_S)
        if self.ends_in_s + grace_s > 0:
            return "frozen" if still and self._shown_s > self._moving_s else None
        if self.withdrawn:
            return "withdrawn"
        return "other_anatomy" if self._recognition.foreign else "no_picture"

    def follow(self, seen: Observation) -> list[BoundaryDoubted]:
        """Take a frame of a running exam."""
        self.withdrawn |= seen.presence is Presence.OUTSIDE and not self._awaits_insertion
        if self._broken or self._awaits_insertion:
            present = self._passage.inside
        elif self.withdrawn:  # for under a second, which blood on the lens can look like
            present = self._passage.inside or seen.probably_inside
        else:
            present = seen.presence is Presence.INSIDE or seen.probably_inside
        if not (present and self._recognition.upper_gi):
            return []
        self._shown_s = self._now_s
        doubts = self._carry_on() if seen.signal is Signal.LIVE else []
        if self._recognition.lost and not self._lost:
            self._lost = True
            doubts.append(BoundaryDoubted(self.elapsed_s, "anatomy_lost"))
        return doubts

    def end(self, reason: str) -> tuple[float, float, list[BoundaryDoubted]]:
        """Returns the exam's duration, its time inside, and any doubt of its end."""
        if self._broken or reason == "frozen":
            self._shown_s = self._moving_s
        duration_s, inside_s = self.elapsed_s, self.inside_s
        certain = self.withdrawn or reason == "pedal"
        if not self._broken and not self._recognition.foreign:
            self._held_off = reason == "pedal" and not self._awaits_insertion
            self._passage.restart()
            self._recognition.reset()
        self.started_s, self._awaits_insertion = None, False
        doubts = [] if certain else [BoundaryDoubted(duration_s, "withdrawal_not_seen")]
        return duration_s, inside_s, doubts

    @property
    def _entered_s(self) -> float | None:
        """When the scope went in, if it is in."""
        passage = self._passage
        known = passage.entered_s is not None and passage.inserted_s is not None
        return passage.inserted_s if known else passage.entered_s

    def _carry_on(self) -> list[BoundaryDoubted]:
        entered_s = self._entered_s if self._broken else self._passage.entered_s
        gap_s = max(0.0, (self._now_s if entered_s is None else entered_s) - self._moving_s)
        if self._awaits_insertion or (self.withdrawn and self._broken):
            self._outside_s += gap_s
        limit_s = _DOUBTFUL_BREAK_S if self._broken else self._limits.end_without_picture_s
        doubtful = gap_s >= limit_s and not self._awaits_insertion
        self._moving_s = self._now_s
        self.withdrawn = self._broken = self._unplugged = self._awaits_insertion = False
        return [BoundaryDoubted(self.elapsed_s, "rejoined")] if doubtful else []
