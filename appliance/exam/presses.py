"""Gives every press its answer, in an exam or between two, and holds back the grave ones."""

from collections.abc import Sequence
from typing import cast

from appliance.clinical.wording import term
from appliance.exam.doctor_actions import DoctorActions, Reversal
from appliance.exam.events import Acted, CaseGiven, CodeNoted, Event, Press, Undone
from appliance.exam.lifecycle import Lifecycle
from appliance.exam.replies import ACTION_WORDS, HOLD_S, UNREADABLE_CODE, Replies
from appliance.exam.site_states import SiteStates
from appliance.exam.states import State
from appliance.language.phrase import Phrase
from appliance.settings.model import EXAM_TYPES, Action, ExamType

_REPEAT_WITHIN_S = 6.0  # time enough for a second hold
_OF_CASES = "case", "endoscopist", "hold"


class Presses:
    """`actions` is None between exams. A type or a mute is then held for the next."""

    def __init__(self, lifecycle: Lifecycle, replies: Replies) -> None:
        self._life, self._replies = lifecycle, replies
        self.reset()

    def reset(self) -> None:
        self.muted = False
        self._armed: tuple[str, float] = "", 0.0

    def admit(self, press: Press, site_states: SiteStates, actions: DoctorActions | None) -> bool:
        """Whether to act on it now."""
        replies = self._replies
        armed = self._armed[0] if replies.now_s < self._armed[1] else None
        if press.action == "holding":
            if not (armed or (actions and actions.choice.choices)):
                self._name_hold(cast(Action, press.value), actions)
            return False
        if not press.may_be_a_slip:
            return True
        self._armed = "", 0.0
        if press.action == armed:
            return True
        if press.action == "undo" and armed:
            replies.done(Phrase("Cancelled"))
            return False
        if press.action == "type":
            then = term(_next_type(site_states, actions))
            replies.wait(Phrase("Press again for: {type}", type=then), _REPEAT_WITHIN_S)
        elif press.action == "exam" and self._life.pedal_would_end:
            replies.wait(Phrase("Press again to end the exam"), _REPEAT_WITHIN_S)
        else:
            return True
        self._armed = press.action, replies.now_s + _REPEAT_WITHIN_S
        return False

    def answer(
        self,
        press: Press,
        changes: Sequence[Event],
        site_states: SiteStates,
        actions: DoctorActions | None,
    ) -> list[Event]:
        """Does what the lifecycle, which made the `changes`, has left to do."""
        replies, ending = self._replies, self._life.state is State.ENDING
        if any(isinstance(change, Undone) for change in changes):
            replies.done(Phrase("The exam goes on"))
        elif press.action == "exam":
            if actions:
                actions.choice.choices = []
            replies.done(Phrase("Exam started") if actions and not ending else Phrase("Exam ended"))
        elif press.action in _OF_CASES:
            self._answer_scan(changes)
        elif press.action == "unreadable":
            replies.refuse(UNREADABLE_CODE)
        elif press.action == "magnify":
            replies.done(Phrase("Magnified") if press.value == "on" else Phrase("Not magnified"))
        elif ending or not (actions or press.action in ("mute", "type")):
            if not press.value or press.action != "suspend":
                replies.refuse(Phrase("No exam is running"))
        elif press.action == "mute":
            return self._mute(actions)
        elif press.action == "type":
            return self._set_type(press.value, site_states, actions)
        elif actions:
            return actions.press(press)
        return []

    def _name_hold(self, action: Action, actions: DoctorActions | None) -> None:
        words: str = ACTION_WORDS[action]
        ending = self._life.state is State.ENDING
        if action == "undo" and actions and actions.last_action and not ending:
            words = Phrase("Undo: {action}", action=actions.last_action)
        self._replies.wait(Phrase("Keep holding  ·  {action}", action=words), HOLD_S)

    def _answer_scan(self, changes: Sequence[Event]) -> None:
        if any(isinstance(change, CodeNoted) for change in changes):
            self._replies.done(Phrase("Code noted. The case is unchanged"))
        elif any(isinstance(change, CaseGiven) for change in changes):
            self._replies.done(Phrase("Scanned for this exam"))
        else:
            self._replies.done(Phrase("Scanned"))

    def _mute(self, actions: DoctorActions | None) -> list[Event]:
        def toggle() -> list[Event]:
            self.muted = not self.muted
            if not actions:
                return []
            return [Acted(actions.next_time_s(), "mute" if self.muted else "unmute")]

        events = toggle()
        self._done(Phrase("Muted") if self.muted else Phrase("Unmuted"), toggle, actions)
        return events

    def _set_type(
        self, given: str | None, site_states: SiteStates, actions: DoctorActions | None
    ) -> list[Event]:
        before, then = site_states.exam_type, given or _next_type(site_states, actions)
        if then not in _types(actions):
            self._replies.refuse(Phrase("No exam is running"))
            return []
        acted = site_states.set_type(actions.next_time_s() if actions else 0.0, then)

        def reverse() -> list[Event]:
            site_states.set_type(0.0, before)
            return [Undone(actions.next_time_s(), "type", acted.time_s)] if actions else []

        self._done(Phrase("Type: {type}", type=term(then)), reverse, actions)
        return [acted] if actions else []

    def _done(self, words: str, reversal: Reversal, actions: DoctorActions | None) -> None:
        if actions:
            actions.done(words, reversal)
        else:
            self._replies.done(words)


def _types(actions: DoctorActions | None) -> list[ExamType]:
    """Only an exam that has begun can be aborted."""
    return [name for name in EXAM_TYPES if actions or name != "aborted"]


def _next_type(site_states: SiteStates, actions: DoctorActions | None) -> ExamType:
    types, later = _types(actions), EXAM_TYPES[EXAM_TYPES.index(site_states.exam_type) + 1 :]
    return next((name for name in later if name in types), types[0])
