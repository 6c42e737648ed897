"""Plays an exam from a script of views."""

import numpy as np

from appliance.exam.events import ExamStarted, Press, SiteChanged
from appliance.exam.exam import Exam
from appliance.exam.health import BARS, Health
from appliance.exam.observation import Lesion, Observation, Presence, Signal
from appliance.settings.reading import load_settings
from tests.fakes import ABILITIES, ASSESSABLE, PROTOCOL, inside

RATES_HZ = (25, 30000 / 1001, 50, 60)
SETTINGS = load_settings().exam
SOUNDING = load_settings().sounds.kinds_with("buzzer")
POLYP = Lesion("polyp", 0.8, (0.4, 0.4, 0.5, 0.5))
VIEWS = {
    **{region: lambda t, region=region: inside(t, region) for region in ASSESSABLE},
    "mucosa": inside,
    "polyp": lambda t: inside(t, "antrum", [POLYP]),
    "duodenum": lambda t: inside(t, foreign=0.97),
    "colon": lambda t: inside(t, None, [POLYP], foreign=0.97),
    "ulcer": lambda t: inside(t, "body", chance=0.01, foreign=0.97),
    "warm": lambda t: Observation(t, Signal.LIVE, probably_inside=True),
    # As the starter pack sees it: like a warm-coloured room, but for a sure frame now and then.
    "blood": lambda t: inside(t, clear=False) if t % 5 < 0.1 else VIEWS["warm"](t),
    "blur": lambda t: inside(t, "fundus", [POLYP], clear=False),
    "foam": lambda t: inside(t, "fundus", obscured=True, cue="foam"),
    "frozen": lambda t: inside(t, "fundus", [POLYP], signal=Signal.FROZEN, repeat=True),
    "outside": lambda t: Observation(t, Signal.LIVE, presence=Presence.OUTSIDE),
    "dark": lambda t: Observation(t, Signal.LIVE),
    "bars": lambda t: Observation(t, Signal.BARS),
}
_PRESSES = {"suspend": Press("suspend", "on"), "resume": Press("suspend", "off")}


def play(
    script,
    rate_hz=30,
    abilities=ABILITIES,
    watch=lambda view: None,
    protocol=PROTOCOL,
    started=lambda time_s: None,
    **changes,
):
    """Each step is a Press, or a view (a name, a function of time, or None) and its seconds."""
    exam = Exam(SETTINGS.model_copy(update=changes), abilities, protocol, rate_hz, SOUNDING)
    events, presses, start_s = [], [], 0.0
    for step in script:
        view, length_s = (step, 0) if isinstance(step, Press) else step
        if isinstance(view, Press) or view in _PRESSES:
            presses.append(_PRESSES.get(view, view))
        first, last = (int(np.ceil(t * rate_hz - 1e-9)) for t in (start_s, start_s + length_s))
        for number in range(first, last) if view else ():
            seen = VIEWS.get(view, view)(number / rate_hz)
            events += (new := exam.step(seen, presses, health_with(seen)))
            for begun in of(ExamStarted, new):
                started(seen.time_s - begun.time_s)
            presses = []
            watch(exam.view)
        start_s += length_s
    return exam, events


def health_with(seen):
    return Health(video=None if seen.has_picture else BARS)


def of(kind, events):
    return [event for event in events if isinstance(event, kind)]


def seen(events):
    return {event.name: event.time_s for event in of(SiteChanged, events) if event.state == "seen"}
