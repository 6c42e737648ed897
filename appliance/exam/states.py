"""The table that decides where an exam begins and ends, and which exam a case belongs to."""

from collections.abc import Sequence
from enum import Enum, auto


class State(Enum):
    READY = auto()
    ENDING = auto()
    """The pedal ended the exam. It stays open while the scope is in, so that it can resume."""
    ENDED_INSIDE = auto()
    """That exam has been closed, and the scope is still in."""
    AWAITING_INSERTION = auto()
    """The pedal began the exam."""
    INSIDE = auto()
    UNSURE = auto()
    """For a moment the picture is frozen, missing or doubtful."""
    LEAVING = auto()
    """Outside for under a second, which blood on the lens can look like."""
    OUT = auto()
    IN_DOUBT = auto()
    NO_SIGNAL = auto()
    NO_SIGNAL_NEXT_SCANNED = auto()
    UNRECOGNISED = auto()
    """Inside a body that is not known to be an upper GI tract."""


class Input(Enum):
    # Each frame gives one of these.
    INSIDE = auto()
    """Surely inside the upper GI tract."""
    REINSERTED = auto()
    """The same, having come in by the mouth since the picture was last there."""
    UNRECOGNISED = auto()
    UNSURE = auto()
    OUTSIDE_GLIMPSED = auto()
    OUT = auto()
    IN_DOUBT = auto()
    """Ten seconds of pictures, none of them surely inside."""
    SIGNAL_LOST = auto()
    """Ten seconds with no picture, or half a minute frozen."""
    TIMED_OUT = auto()
    # People give these.
    SCAN = auto()
    BADGE = auto()
    HOLD = auto()
    PEDAL = auto()
    UNDO = auto()
    STOP = auto()
    """The video has ended, or the box is stopping."""


class Effect(Enum):
    NONE = auto()
    BEGIN = auto()
    BEGIN_BY_PEDAL = auto()
    CARRY_ON = auto()
    CARRY_ON_AFTER_BREAK = auto()
    """The break is no part of the time inside."""
    TRUST_PEDAL = auto()
    STOP_CLOCK = auto()
    RESUME = auto()
    END = auto()
    END_FOR_NEXT_CASE = auto()
    CASE_FOR_THIS = auto()
    """It names an exam that has no case. A second code is only noted."""
    CASE_REPLACED = auto()
    CASE_FOR_NEXT = auto()
    CASE_WAITS = auto()
    """Until it is known whether the scope is still in."""


S, On, Do = State, Input, Effect
NO_EXAM = S.READY, S.ENDED_INSIDE
_OPEN = tuple(state for state in State if state not in NO_EXAM)
_MOMENTARY = S.UNSURE, S.LEAVING
_ATTENDING = S.INSIDE, *_MOMENTARY
_NO_SIGNAL = S.NO_SIGNAL, S.NO_SIGNAL_NEXT_SCANNED
_BREAK = S.OUT, S.IN_DOUBT, S.UNRECOGNISED, *_NO_SIGNAL
_IN = On.INSIDE, On.REINSERTED
_NEW_PATIENT = On.REINSERTED, On.OUT, On.IN_DOUBT
_STAY = None

# In these states, on these inputs, go to this state, with this effect. A later row overrides an
# earlier one, and a pair that has no row changes nothing.
_ROWS: list[tuple[Sequence[State], Sequence[Input], State | None, Effect]] = [
    # Beginning
    ([S.READY], _IN, S.INSIDE, Do.BEGIN),
    (NO_EXAM, [On.PEDAL], S.AWAITING_INSERTION, Do.BEGIN_BY_PEDAL),
    ([S.ENDED_INSIDE], [On.OUT, On.IN_DOUBT, On.SIGNAL_LOST], S.READY, Do.NONE),
    # Losing sight of the body, and finding it again
    ([S.INSIDE], [On.UNSURE], S.UNSURE, Do.NONE),
    (_ATTENDING, [On.OUTSIDE_GLIMPSED], S.LEAVING, Do.NONE),
    ([*_ATTENDING, *_BREAK], [On.OUT], S.OUT, Do.NONE),
    ([*_ATTENDING, S.NO_SIGNAL], [On.IN_DOUBT], S.IN_DOUBT, Do.NONE),
    (_ATTENDING, [On.SIGNAL_LOST], S.NO_SIGNAL, Do.NONE),
    ([S.LEAVING], [On.SIGNAL_LOST], S.OUT, Do.NONE),
    ([*_ATTENDING, S.IN_DOUBT, S.NO_SIGNAL], [On.UNRECOGNISED], S.UNRECOGNISED, Do.NONE),
    (_ATTENDING, _IN, S.INSIDE, Do.CARRY_ON),
    ([*_BREAK, S.AWAITING_INSERTION], _IN, S.INSIDE, Do.CARRY_ON_AFTER_BREAK),
    # Ending
    (_OPEN, [On.TIMED_OUT, On.STOP, On.PEDAL], S.READY, Do.END),
    ([S.INSIDE, S.UNSURE], [On.PEDAL], S.ENDING, Do.STOP_CLOCK),
    ([S.ENDING], [On.PEDAL, On.UNDO], S.UNSURE, Do.RESUME),
    ([S.ENDING], [On.OUT, On.IN_DOUBT, On.SIGNAL_LOST], S.READY, Do.END),
    ([S.ENDING], [On.TIMED_OUT], S.ENDED_INSIDE, Do.END),
    ([S.UNRECOGNISED], [On.PEDAL], _STAY, Do.TRUST_PEDAL),
    # Cases. Hold comes from somebody who may not see the room, so it is always for the next exam.
    (list(State), [On.SCAN, On.BADGE, On.HOLD], _STAY, Do.CASE_FOR_NEXT),
    ([S.INSIDE], [On.SCAN, On.BADGE], _STAY, Do.CASE_FOR_THIS),
    (_MOMENTARY, [On.SCAN, On.BADGE], _STAY, Do.CASE_WAITS),
    ([S.AWAITING_INSERTION], [On.SCAN, On.BADGE], _STAY, Do.CASE_REPLACED),
    ([S.OUT, S.IN_DOUBT, S.UNRECOGNISED], [On.SCAN], S.READY, Do.END_FOR_NEXT_CASE),
    ([S.ENDING], [On.SCAN], S.ENDED_INSIDE, Do.END_FOR_NEXT_CASE),
    # A picture that comes back where it left off is the same patient's, whatever was scanned.
    ([S.NO_SIGNAL], [On.SCAN], S.NO_SIGNAL_NEXT_SCANNED, Do.CASE_FOR_NEXT),
    ([S.NO_SIGNAL_NEXT_SCANNED], _NEW_PATIENT, S.READY, Do.END_FOR_NEXT_CASE),
]
_TABLE = {
    (state, given): (then or state, effect)
    for states, inputs, then, effect in _ROWS
    for state in states
    for given in inputs
}


def transition(state: State, given: Input) -> tuple[State, Effect]:
    return _TABLE.get((state, given), (state, Effect.NONE))
