"""The case of the exam under way, and the one that waits for the next."""

from dataclasses import dataclass

from appliance.exam.events import CaseGiven, CodeNoted, Press


@dataclass
class Case:
    accession: str = ""
    endoscopist: str = ""

    def take(self, press: Press) -> None:
        if press.action == "endoscopist":
            self.endoscopist = press.value or ""
        else:
            self.accession = press.value or ""
        if press.action == "hold":
            self.endoscopist = press.endoscopist


class Cases:
    def __init__(self, kept_s: float) -> None:
        self._kept_s = kept_s
        self.current, self.next = Case(), Case()
        self.given_s = self._kept_from_s = 0.0
        self._held = self._stood_by = False

    def name_current(self, press: Press, elapsed_s: float, replace: bool) -> CaseGiven | CodeNoted:
        if press.action == "case" and self.current.accession and not replace:
            return CodeNoted(elapsed_s, press.value or "")
        self.current.take(press)
        return CaseGiven(elapsed_s, self.current.accession, self.current.endoscopist)

    def name_next(self, press: Press, now_s: float) -> None:
        self.next.take(press)
        self.given_s = self._kept_from_s = now_s
        self._stood_by = False
        if press.action != "endoscopist":
            self._held = press.action == "hold"

    def begin_exam(self, may_be_the_last_patient: bool) -> list[CaseGiven]:
        """Whoever pressed Hold may not have known that the last exam was still going on."""
        if not (self._held and may_be_the_last_patient):
            self.current, self.next = self.next, Case()
        case = self.current
        return [CaseGiven(0.0, case.accession, case.endoscopist)] * (case != Case())

    def end_exam(self, now_s: float) -> None:
        self.current, self._kept_from_s = Case(), now_s

    def wait(self, now_s: float, standing_by: bool, came_out: bool) -> None:
        """Take a frame between exams. A case that a colonoscopy used is used up."""
        self._stood_by |= standing_by
        if (self._stood_by and came_out) or now_s - self._kept_from_s > self._kept_s:
            self.next, self._stood_by = Case(), False
