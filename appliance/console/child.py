"""Keeps the console's process running beside the live one, which shares nothing with it."""

import subprocess
import sys
from collections.abc import Callable

from appliance.settings import Settings
from appliance.signals.device import DeviceThread

_RESTART_S = 30.0


def start_console(settings: Settings, tell: Callable[[str, float], None]) -> DeviceThread:
    command = [
        "nice",
        "-n",
        "19",
        sys.executable,
        "-m",
        "appliance.console.server",
        settings.model_dump_json(),
    ]

    def serve(device: DeviceThread) -> None:
        # Leaving the block closes its input, and so does our death.
        with subprocess.Popen(command, stdin=subprocess.PIPE) as child:
            while child.poll() is None:
                if device.stopping.wait(0.2):
                    return
        tell("The console has stopped, and will be started again", _RESTART_S)
        device.stopping.wait(_RESTART_S)

    return DeviceThread("console", str(settings.console.address), serve)
