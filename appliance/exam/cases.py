"""The case that was scanned for the exam under way, or is held for the next."""

from appliance.exam.events import CaseGiven, Press
from appliance.exam.view import Phase


class Case:
    """One exam's. A new one starts empty, so nothing is carried to the next patient."""

    def __init__(self, held_s: float) -> None:
        self.accession = self.endoscopist = ""
        self._held_s, self._given_s, self._stood_by = held_s, 0.0, False

    def is_another(self, press: Press, phase: Phase) -> bool:
        """A badge or a first number names the exam under way; with the scope out, the next."""
        if press.action != "case":
            return phase is not Phase.RUNNING
        if press.value == self.accession:
            return False
        return bool(self.accession) or phase is not Phase.RUNNING

    def give(self, press: Press, now_s: float) -> None:
        if press.action == "case":
            self.accession = press.value or ""
        else:
            self.endoscopist = press.value or ""
        self._given_s, self._stood_by = now_s, False

    def hold(self, now_s: float, phase: Phase, came_out: bool) -> None:
        """Take a frame between exams. A case that a colonoscopy used is used up."""
        self._stood_by |= phase is Phase.STANDING_BY
        if (self._stood_by and came_out) or now_s - self._given_s > self._held_s:
            self.accession = self.endoscopist = ""
            self._stood_by = False

    def events(self, elapsed_s: float) -> list[CaseGiven]:
        given = self.accession or self.endoscopist
        return [CaseGiven(elapsed_s, self.accession, self.endoscopist)] if given else []
