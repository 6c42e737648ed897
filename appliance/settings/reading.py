"""Reads the settings: our defaults, then the technician's file, then the command line."""

from pathlib import Path
from typing import Any

from appliance import bundled
from appliance.language.catalogue import names_a_catalogue
from appliance.settings.documents import checked, names_a_file, read_toml
from appliance.settings.model import ScreenSettings, Settings

_NAMING_PATHS = {
    "storage": ("backup_dir",),
    "console": ("certificate", "key", "terms"),
    "dicom": ("authority", "certificate", "key"),
    "fhir": ("authority", "certificate", "key", "token_file"),
}


def load_settings(
    path: Path | None = None, data_dir: Path | None = None, pack: Path | None = None
) -> Settings:
    values = _merged(read_toml(bundled.DEFAULTS), read_toml(path) if path else {})
    settings = checked(Settings, values, path or bundled.DEFAULTS, "configuration.md")
    folder = path.parent if path else Path()

    def located(name: Path | str) -> Path:
        return folder / Path(name).expanduser()

    changes: dict[str, Any] = {"data_dir": data_dir or located(settings.data_dir)}
    if names_a_file(settings.exam.protocol):
        protocol = str(located(settings.exam.protocol))
        changes["exam"] = settings.exam.model_copy(update={"protocol": protocol})
    for name, keys in _NAMING_PATHS.items():
        section = getattr(settings, name)
        paths = {key: str(located(getattr(section, key))) for key in keys if getattr(section, key)}
        changes[name] = section.model_copy(update=paths)
    if names_a_catalogue(settings.monitor.language):
        language = str(located(settings.monitor.language))
        changes["monitor"] = settings.monitor.model_copy(update={"language": language})
    if names_a_file(settings.screen.profile):
        changes["screen"] = ScreenSettings(profile=str(located(settings.screen.profile)))
    settings = settings.model_copy(update=changes)
    if pack is None and settings.pack == Path("active"):
        link = settings.active_pack_link
        pack = link if link.is_symlink() else bundled.STARTER_PACK
    return settings.model_copy(update={"pack": pack or located(settings.pack)})


def _merged(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    merged = defaults | given
    for key, section in defaults.items():
        if isinstance(section, dict) and isinstance(given.get(key), dict):
            merged[key] = section | given[key]
    return merged
