"""The way to the monitor, and which outputs have one. SDL goes on drawing when one is pulled."""

import os
from contextlib import suppress
from pathlib import Path

DRM = "sys/class/drm"
BARE_X = "run/gastrowatch-display"
"""What provisioning/display keeps while it runs."""


def choose_route(root: Path = Path("/")) -> Path:
    """A desktop, or else our own X server, or else KMSDRM. Returns where outputs are listed."""
    own = root / BARE_X
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        with suppress(OSError):
            display = (own / "display").read_text().strip()
            os.environ.update(DISPLAY=display, XAUTHORITY=str(own / "Xauthority"))
        os.environ.setdefault("SDL_VIDEODRIVER", "x11" if os.environ.get("DISPLAY") else "kmsdrm")
    return own if os.environ.get("XAUTHORITY") == str(own / "Xauthority") else root / DRM


def connected(outputs: Path) -> list[str] | None:
    """None where no outputs are listed."""
    states = {}
    for status in sorted(outputs.glob("card*-*/status")):
        with suppress(OSError):
            states[status.parent.name] = status.read_text().strip()
    return [name for name, state in states.items() if state == "connected"] if states else None
