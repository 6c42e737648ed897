"""The one configuration file. Defaults and their meanings stand in config/defaults.toml."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field, StrictBool, StrictInt, model_validator

from appliance import bundled
from appliance.documents import Document, checked, names_a_file, read_toml

FASTEST_RATE_HZ = 120


def parse_rate(value: object) -> float:
    try:
        rate_hz = float(Fraction(str(value)))
    except (ValueError, ZeroDivisionError):
        raise ValueError("give a number, or a fraction such as 60000/1001") from None
    if isinstance(value, bool) or not 1 <= rate_hz <= FASTEST_RATE_HZ:
        raise ValueError(f"give a rate from 1 to {FASTEST_RATE_HZ} Hz")
    return rate_hz


Seconds = Annotated[float, Field(gt=0, strict=True)]
Method = Literal["single", "smoothing", "attention", "attention+smoothing"]
METHODS: tuple[Method, ...] = get_args(Method)
ExamType = Literal["diagnostic", "altered-anatomy", "therapeutic", "aborted"]
EXAM_TYPES: tuple[ExamType, ...] = get_args(ExamType)
Action = Literal["bookmark", "mute", "suspend", "confirm", "type", "exam", "magnify"]
ACTIONS: tuple[Action, ...] = get_args(Action)
Channel = Annotated[StrictInt, Field(ge=0, le=32)]


class CaptureSettings(Document):
    device: str
    width: StrictInt = Field(ge=160, le=4096)
    height: StrictInt = Field(ge=120, le=2160)
    rate: Annotated[float, BeforeValidator(parse_rate)]
    pixel_format: Literal["YUYV", "UYVY", "NV12", "MJPG"]
    colour_matrix: Literal["auto", "bt601", "bt709"]
    colour_range: Literal["auto", "limited", "full"]
    fields: Literal["auto", "progressive", "woven", "stacked"]


class ScreenSettings(Document):
    profile: str


class InferenceSettings(Document):
    backend: Literal["cpu"]
    threads: StrictInt = Field(ge=1, le=64)
    over_time: Literal["pack", Method]


class ExamSettings(Document):
    protocol: str
    type: ExamType
    record_only: StrictBool
    start_after_s: Seconds = Field(le=4)
    end_after_s: Seconds
    end_without_picture_s: Seconds
    end_frozen_s: Seconds
    dwell_s: Seconds = Field(le=4)
    station_dwell_s: Seconds = Field(le=4)
    mark_after_s: Seconds = Field(le=0.45)
    lesion_confirm_s: Seconds = Field(le=0.45)
    longest_suspension_s: Seconds


class MonitorSettings(Document):
    enabled: StrictBool
    fullscreen: StrictBool


class LampSettings(Document):
    port: str
    kind: Literal["adafruit", "lcus", "modbus"]
    sound: StrictBool
    red: Channel
    yellow: Channel
    green: Channel
    buzzer: Channel
    modbus_unit: StrictInt = Field(ge=1, le=255)
    modbus_on: Literal[0xFF00, 0x0100]

    @model_validator(mode="after")
    def _relays_differ(self) -> "LampSettings":
        wired = [relay for relay in (self.red, self.yellow, self.green, self.buzzer) if relay]
        if len(set(wired)) < len(wired):
            raise ValueError("red, yellow, green and buzzer each need a relay of their own, or 0")
        return self


class Switch(Document):
    line: Literal["cts", "dsr", "cd", "ri"] | None = None
    key: StrictInt | None = Field(default=None, ge=1, le=767)
    tap: Action | None = None
    hold: Action | None = None


class PedalSettings(Document):
    device: str
    kind: Literal["serial", "evdev"]
    switches: tuple[Switch, ...] = Field(min_length=1)

    @property
    def inputs(self) -> list[str | int | None]:
        """What each switch is known by."""
        return [switch.line if self.kind == "serial" else switch.key for switch in self.switches]

    @model_validator(mode="after")
    def _switches_differ(self) -> "PedalSettings":
        if None in self.inputs or len(set(self.inputs)) < len(self.inputs):
            needed = "line" if self.kind == "serial" else "key"
            raise ValueError(f"each switch of a {self.kind} pedal needs a {needed} of its own")
        return self


class Settings(Document):
    data_dir: Path
    pack: Path
    capture: CaptureSettings
    screen: ScreenSettings
    inference: InferenceSettings
    exam: ExamSettings
    monitor: MonitorSettings
    lamp: LampSettings
    pedal: PedalSettings

    @property
    def active_pack_link(self) -> Path:
        return self.data_dir / "packs" / "active"


def load_settings(
    path: Path | None = None, data_dir: Path | None = None, pack: Path | None = None
) -> Settings:
    """Defaults, then the file, then what the command line gave."""
    values = _merged(read_toml(bundled.DEFAULTS), read_toml(path) if path else {})
    settings = checked(Settings, values, path or bundled.DEFAULTS, "configuration.md")
    folder = path.parent if path else Path()

    def located(name: Path | str) -> Path:
        return folder / Path(name).expanduser()

    changes: dict[str, Any] = {"data_dir": data_dir or located(settings.data_dir)}
    if names_a_file(settings.exam.protocol):
        protocol = str(located(settings.exam.protocol))
        changes["exam"] = settings.exam.model_copy(update={"protocol": protocol})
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
