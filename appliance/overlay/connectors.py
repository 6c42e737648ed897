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
    if not _has_display():
        with suppress(OSError):
            display = (own / "display").read_text().strip()
            os.environ.update(DISPLAY=display, XAUTHORITY=str(own / "Xauthority"))
        os.environ.setdefault("SDL_VIDEODRIVER", "x11" if os.environ.get("DISPLAY") else "kmsdrm")
    return own if _is_on_our_server(root) else root / DRM


def is_on_a_desktop(root: Path) -> bool:
    return _has_display() and not _is_on_our_server(root)


def _has_display() -> bool:
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def _is_on_our_server(root: Path) -> bool:
    return os.environ.get("XAUTHORITY") == str(root / BARE_X / "Xauthority")


def connected(outputs: Path) -> list[str] | None:
    """None where no outputs are listed."""
    states = {}
    for status in sorted(outputs.glob("card*-*/status")):
        with suppress(OSError):
            states[status.parent.name] = status.read_text().strip()
    return [name for name, state in states.items() if state == "connected"] if states else None
