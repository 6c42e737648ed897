"""What the lamp and buzzer say of an exam."""

from appliance.exam.health import Health
from appliance.exam.observation import Abilities
from appliance.exam.view import Phase, View
from appliance.signals.boards import Lamp


def lamps_for(view: View, abilities: Abilities, health: Health, record_only: bool) -> Lamp:
    """Yellow is never alone and nothing flashes, since clinical alarms look like that."""
    lesion = any(mark.lesion.label not in abilities.silent for mark in view.marks)
    guiding = view.phase is Phase.RUNNING and not record_only
    advice = guiding and (lesion or (view.prompt and view.prompt.kind != "fault"))
    alarms = health.alarms(view.needs_picture)
    if alarms and not (advice and alarms == [health.record]):  # a bad disk hides no prompt
        return Lamp.RED
    if not guiding:
        return Lamp.DARK
    doubtful = health.video is not None  # a long freeze may be a card that has stuck
    return Lamp.GREEN | Lamp.YELLOW if advice or doubtful else Lamp.GREEN
