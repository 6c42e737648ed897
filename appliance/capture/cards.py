"""The capture cards that are plugged in, by names that survive replugging."""

from pathlib import Path

# udev gives a PCIe card only a link by its slot.
_FOLDERS = ("by-id", "by-path")


def stable_link(device: Path) -> Path | None:
    """After replugging, video0 may be another camera. A link follows its own card."""
    if device.parent.name in _FOLDERS:
        return device
    node = device.resolve()
    links = _links(node.parent) if node.exists() else []
    return next((link for link in links if link.resolve() == node), None)


def plugged_in(root: Path = Path("/")) -> list[Path]:
    """One link for each card. A card's later nodes carry metadata, not video."""
    cards: dict[Path, Path] = {}
    for link in _links(root / "dev"):
        if link.name.endswith("-video-index0") and link.exists():
            cards.setdefault(link.resolve(), link)
    return list(cards.values())


def _links(devices: Path) -> list[Path]:
    return [link for folder in _FOLDERS for link in sorted((devices / "v4l" / folder).glob("*"))]
