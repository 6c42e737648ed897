"""What the lamp and buzzer say of an exam."""

from collections.abc import Sequence

from appliance.exam.events import Event, FindingConfirmed
from appliance.exam.exam import Phase, View
from appliance.exam.observation import Abilities
from appliance.signals.tower_light import Lamp


def lamps_for(view: View, abilities: Abilities, faulty: bool) -> Lamp:
    """Yellow is never alone and nothing flashes, since clinical alarms look like that."""
    if faulty:
        return Lamp.RED
    if view.phase is not Phase.RUNNING:
        return Lamp.DARK
    lesion = any(mark.lesion.label not in abilities.silent for mark in view.marks)
    return Lamp.GREEN | Lamp.YELLOW if lesion else Lamp.GREEN


def deserves_beep(events: Sequence[Event], abilities: Abilities) -> bool:
    quiet = abilities.silent | abilities.experimental
    return any(isinstance(e, FindingConfirmed) and e.label not in quiet for e in events)
