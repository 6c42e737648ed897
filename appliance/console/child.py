"""Keeps the console's process running beside the live one, which shares nothing with it."""

import subprocess
import sys

from appliance.console.addresses import console_urls
from appliance.pipeline.controls import Controls
from appliance.priority import LOWEST
from appliance.settings import Settings
from appliance.signals.device import DeviceThread

_LOOK_EVERY_S = 1.0
_RESTART_S = 30.0
_MOST_ADDRESSES = 3


def start_console(settings: Settings, controls: Controls) -> DeviceThread:
    module = [sys.executable, "-m", "appliance.console.server", settings.model_dump_json()]

    def serve(device: DeviceThread) -> None:
        # Leaving the block closes its input, and so does our death.
        with subprocess.Popen(["nice", f"-n{LOWEST}", *module], stdin=subprocess.PIPE) as child:
            while child.poll() is None:
                controls.console = "  or  ".join(console_urls(settings.console)[:_MOST_ADDRESSES])
                device.works()
                if not device.rest(_LOOK_EVERY_S):
                    return
        controls.console = ""
        controls.tell("The console has stopped, and will be started again", _RESTART_S)
        device.rest(_RESTART_S)

    return DeviceThread("console", str(settings.console.address), serve)
