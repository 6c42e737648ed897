"""Carries one box's settings to the next, without what belongs to the first alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from appliance.errors import UserError
from appliance.settings.documents import names_a_file, read_toml
from appliance.settings.editing import amend_config
from appliance.settings.reading import load_settings

SETTINGS = "gastrowatch.toml"
_ITS_OWN = {
    "data_dir", "pack", "room", "capture.device", "lamp.port", "pedal.device", "barcode.device",
    "storage.backup_dir", "storage.keep_days", "console.address", "console.certificate",
    "console.key", "dicom.title",
}  # fmt: skip
_NAMING_FILES = "exam.protocol", "screen.profile"


def dotted(values: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", inner) for key, inner in value.items())
        else:
            yield name, value


def portable(config: Path) -> tuple[dict[str, Any], dict[str, Path], list[str]]:
    """Returns the settings that travel, the files that they name, and the keys that stay."""
    settings, given = load_settings(config), dict(dotted(read_toml(config)))
    values, files = {key: value for key, value in given.items() if key not in _ITS_OWN}, {}
    for key, name in zip(
        _NAMING_FILES, (settings.exam.protocol, settings.screen.profile), strict=True
    ):
        if names_a_file(name):
            read_toml(Path(name))  # for its plain errors
            values[key] = f"{key.split('.')[1]}.toml"
            files[values[key]] = Path(name)
    return values, files, sorted(given.keys() & _ITS_OWN)


def clone(config: Path, out: Path) -> list[str]:
    """Returns the keys that were left out. So are comments, which could hold anything."""
    values, files, left_out = portable(config)
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty; choose a new folder")
    out.mkdir(parents=True, exist_ok=True)
    for name, path in files.items():
        (out / name).write_bytes(path.read_bytes())
    (out / SETTINGS).touch()
    amend_config(out / SETTINGS, values)
    return left_out
