"""Plays an exam from a script of views."""

import numpy as np

from appliance.exam.exam import Exam
from appliance.exam.observation import Lesion, Observation, Presence, Signal
from appliance.settings import load_settings
from tests.fakes import ABILITIES, ASSESSABLE, inside

SETTINGS = load_settings().exam
POLYP = Lesion("polyp", 0.8, (0.4, 0.4, 0.5, 0.5))
VIEWS = {
    **{region: lambda t, region=region: inside(t, region) for region in ASSESSABLE},
    "mucosa": inside,
    "polyp": lambda t: inside(t, "antrum", [POLYP]),
    "blur": lambda t: inside(t, "fundus", [POLYP], clear=False),
    "frozen": lambda t: inside(t, "fundus", [POLYP], signal=Signal.FROZEN, repeat=True),
    "outside": lambda t: Observation(t, Signal.LIVE, presence=Presence.OUTSIDE),
    "dark": lambda t: Observation(t, Signal.LIVE),
    "bars": lambda t: Observation(t, Signal.BARS),
}


def play(script, rate_hz=30, abilities=ABILITIES, watch=lambda view: None):
    """Each step is a view (a name, a function of time, or None for no frames) and its seconds."""
    exam, events, start_s = Exam(SETTINGS, abilities, rate_hz), [], 0.0
    for view, length_s in script:
        first, last = (int(np.ceil(t * rate_hz - 1e-9)) for t in (start_s, start_s + length_s))
        if view in ("suspend", "resume"):
            exam.suspend_marks(start_s, view == "suspend")
        for number in range(first, last) if view else ():
            events += exam.step(VIEWS.get(view, view)(number / rate_hz))
            watch(exam.view)
        start_s += length_s
    return exam, events


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]
