"""What the lamp and buzzer say of an exam."""

from collections.abc import Sequence

from appliance.exam.events import Event, Prompted
from appliance.exam.observation import Abilities
from appliance.exam.prompts import PROMPTS, Sound
from appliance.exam.view import Phase, View
from appliance.signals.boards import Lamp


def lamps_for(view: View, abilities: Abilities, faulty: bool, record_only: bool) -> Lamp:
    """Yellow is never alone and nothing flashes, since clinical alarms look like that."""
    if faulty:
        return Lamp.RED
    if view.phase is not Phase.RUNNING or record_only:
        return Lamp.DARK
    lesion = any(mark.lesion.label not in abilities.silent for mark in view.marks)
    return Lamp.GREEN | Lamp.YELLOW if lesion or view.prompt else Lamp.GREEN


def sound_for(events: Sequence[Event]) -> Sound:
    return next(
        (PROMPTS[e.kind].sound for e in events if isinstance(e, Prompted) and e.audible), ()
    )
