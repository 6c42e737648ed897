"""Which video outputs have a monitor on them. SDL goes on drawing when one is pulled."""

from contextlib import suppress
from pathlib import Path

DRM = Path("/sys/class/drm")


def connected(root: Path = DRM) -> list[str] | None:
    """None where the kernel lists no outputs."""
    states = {}
    for status in sorted(root.glob("card*-*/status")):
        with suppress(OSError):
            states[status.parent.name] = status.read_text().strip()
    return [name for name, state in states.items() if state == "connected"] if states else None
