"""Makes a processor's profile from its screen, and puts it in use."""

from dataclasses import dataclass
from datetime import date
from itertools import count
from pathlib import Path

from appliance.capture.frame import Source
from appliance.capture.profile import Profile
from appliance.commissioning import preview
from appliance.commissioning.sampling import take_sample
from appliance.commissioning.screen_survey import profile_toml, survey
from appliance.errors import UserError
from appliance.files import require_writable, write_synced
from appliance.geometry import Image
from appliance.settings.editing import amend_config


@dataclass(frozen=True)
class Calibration:
    profile: Profile
    plan: Path
    """A drawing of the profile, beside its file."""
    scene_moved: bool
    last_screen: Image


def unused_profile_name(folder: Path) -> Path:
    names = (f"processor-{date.today()}{f'-{n}' * (n > 1)}.toml" for n in count(1))
    return next(folder / name for name in names if not (folder / name).exists())


def require_new_profile(out: Path) -> None:
    require_writable(out, ".toml")
    if out.exists():
        raise UserError(f"{out} is there already; choose another name, or remove it")


def write_profile(source: Source, seconds: float, out: Path, config: Path | None) -> Calibration:
    """The settings in `config`, if given, are changed to use it."""
    sample = take_sample(source, seconds)
    if source.fault:
        raise UserError(f"{source.fault}; run `gastrowatch doctor`")
    found, plan = survey(sample), out.with_suffix(".plan.png")
    write_synced(out, profile_toml(found.profile).encode(), 0o644)
    write_synced(plan, preview.plan_png(found.profile))
    if config:
        beside = out.parent.samefile(config.parent)  # then the two can be moved together
        amend_config(config, {"screen.profile": out.name if beside else str(out.resolve())})
    return Calibration(found.profile, plan, found.lettering.scene_moved, sample.screens[-1])
