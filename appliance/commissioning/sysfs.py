"""What Linux says of itself under /sys and /proc."""

import os
from pathlib import Path


def attribute(path: Path) -> str:
    """Empty if it is missing, or if its device is asleep and will not say."""
    try:
        with path.open("rb", buffering=0) as file:
            return os.read(file.fileno(), 4096).decode(errors="replace").strip()
    except OSError:
        return ""


def number(path: Path) -> int | None:
    text = attribute(path)
    return int(text) if text.removeprefix("-").isdigit() else None
