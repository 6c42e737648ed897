"""Starts the process of the console and the jobs, and starts it again if it stops."""

import subprocess
import sys

from appliance.console.addresses import console_urls
from appliance.control.inputs import Controls
from appliance.language.phrase import Phrase
from appliance.settings.model import Settings
from appliance.system.device_thread import DeviceThread
from appliance.system.priority import at_lowest

_LOOK_EVERY_S = 1.0
_RESTART_S = 30.0
_MOST_ADDRESSES = 3


def keep_background_running(settings: Settings, controls: Controls) -> DeviceThread:
    module = [sys.executable, "-m", "appliance.daemon.background", settings.model_dump_json()]

    def serve(device: DeviceThread) -> None:
        # Leaving the block closes its input, and so does our death.
        with subprocess.Popen(at_lowest(*module), stdin=subprocess.PIPE) as child:
            while child.poll() is None:
                controls.console = "  ·  ".join(console_urls(settings.console)[:_MOST_ADDRESSES])
                device.note_working()
                if not device.rest(_LOOK_EVERY_S):
                    return
        controls.console = ""
        controls.tell(Phrase("The console has stopped, and will be started again"), _RESTART_S)
        device.rest(_RESTART_S)

    return DeviceThread(Phrase("console"), str(settings.console.address), serve)
