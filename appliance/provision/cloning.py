"""Carries one box's settings to the next, without what belongs to the first alone."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

from appliance.clinical.protocol import load_protocol
from appliance.clinical.report_terms import load_terms
from appliance.errors import UserError
from appliance.language.catalogue import load_language, names_a_catalogue
from appliance.settings.documents import names_a_file, read_toml
from appliance.settings.editing import amend_config
from appliance.settings.reading import load_settings

SETTINGS = "gastrowatch.toml"
_ITS_OWN = {
    "data_dir", "pack", "room", "capture.device", "lamp.port", "pedal.device", "barcode.device",
    "storage.backup_dir", "storage.keep_days", "console.address", "console.certificate",
    "console.key", "dicom.title", "sounds.speaker", "dicom.certificate", "dicom.key",
    "fhir.certificate", "fhir.key", "fhir.token_file",
}  # fmt: skip
_NAMING_FILES: dict[str, Callable[[str], object]] = {
    "exam.protocol": load_protocol,
    "screen.profile": lambda name: read_toml(Path(name)),
    "monitor.language": load_language,
    "console.terms": load_terms,
}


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
    for key, read in _NAMING_FILES.items():
        name = attrgetter(key)(settings)
        if names_a_file(name) or names_a_catalogue(name) or (name and key == "console.terms"):
            read(name)  # for its plain errors
            values[key] = f"{key.split('.')[1]}.{'po' if names_a_catalogue(name) else 'toml'}"
            files[values[key]] = Path(name)
    for key in ("dicom.authority", "fhir.authority"):
        if name := attrgetter(key)(settings):
            values[key] = f"{key.replace('.', '-')}.pem"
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
