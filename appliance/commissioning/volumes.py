"""The file system that holds a folder, and the block devices beneath it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from appliance.commissioning.sysfs import attribute


@dataclass(frozen=True)
class Volume:
    mount: Path
    kind: str
    block: Path | None
    """Its folder under /sys. Network and stacked file systems have none."""

    @property
    def encryption(self) -> str | None:
        """Such as LUKS2, if every path down to a disk passes through dm-crypt."""
        return _cipher_layer(self.block) if self.block else None

    @property
    def disks(self) -> set[str]:
        return _disks(self.block) if self.block else {str(self.mount)}


def volume_of(folder: Path, root: Path) -> Volume | None:
    table, folder, found = root / "proc/self/mountinfo", folder.resolve(), None
    for line in os.fsdecode(table.read_bytes()).splitlines() if table.exists() else ():
        fields, (kind, source, *_) = (part.split(" ") for part in line.split(" - ", 1))
        mount = Path(re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), fields[4]))
        # Of two at one place the later hides the earlier, and an automount comes before its disk.
        if folder.is_relative_to(mount) and (not found or mount.is_relative_to(found.mount)):
            # Btrfs gives a made-up device number, so its source is looked up by name.
            named = (
                (root / source.lstrip("/")).resolve().name if source.startswith("/dev/") else "-"
            )
            blocks = root / "sys/dev/block" / fields[2], root / "sys/class/block" / named
            found = Volume(mount, kind, next((b.resolve() for b in blocks if b.exists()), None))
    return found


def _beneath(block: Path) -> list[Path]:
    if (block / "partition").exists():
        return [block.parent]
    return [lower.resolve() for lower in block.glob("slaves/*")]


def _cipher_layer(block: Path) -> str | None:
    # cryptsetup also names its verity and integrity layers CRYPT-, and they hide nothing.
    if layer := re.match(r"CRYPT-(LUKS\d|PLAIN|TCRYPT|BITLK)", attribute(block / "dm/uuid")):
        return layer[1]
    layers = [_cipher_layer(lower) for lower in _beneath(block)]
    return layers[0] if layers and all(layers) else None


def _disks(block: Path) -> set[str]:
    return {disk for lower in _beneath(block) for disk in _disks(lower)} or {block.name}
