"""Changes settings in a technician's file, keeping its comments and its order."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from appliance.files import write_synced
from appliance.settings.documents import read_toml


def amend_config(path: Path, changes: Mapping[str, Any]) -> None:
    """Keys are dotted, as in `capture.device`. A value of None removes its key."""
    text = ""
    if path.exists():
        read_toml(path)  # for its plain errors
        text = path.read_text(encoding="utf-8-sig")
    document = tomlkit.parse(text)
    for dotted, value in changes.items():
        *sections, key = dotted.split(".")
        table: Any = document
        for section in sections:
            table = table.setdefault(section, tomlkit.table())
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    if (amended := tomlkit.dumps(document)) != text:
        write_synced(path, amended.encode(), 0o644)
