"""The one configuration file. Defaults and their meanings stand in config/defaults.toml."""

import codecs
import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyAddress,
    StrictBool,
    StrictInt,
    model_validator,
)

from appliance.settings.documents import Document, names_a_file

FASTEST_RATE_HZ = 120


def parse_rate(value: object) -> float:
    try:
        rate_hz = float(Fraction(str(value)))
    except (ValueError, ZeroDivisionError):
        raise ValueError("give a number, or a fraction such as 60000/1001") from None
    if isinstance(value, bool) or not 1 <= rate_hz <= FASTEST_RATE_HZ:
        raise ValueError(f"give a rate from 1 to {FASTEST_RATE_HZ} Hz")
    return rate_hz


def _known_code_page(name: str) -> str:
    try:
        b"a".decode(name, "ignore")
    except LookupError:
        raise ValueError("give a code page such as windows-1252, cp932 or gbk") from None
    return codecs.lookup(name).name


Seconds = Annotated[float, Field(gt=0, strict=True)]
Method = Literal["single", "smoothing", "attention", "attention+smoothing"]
METHODS: tuple[Method, ...] = get_args(Method)
ExamType = Literal["diagnostic", "altered-anatomy", "therapeutic", "aborted"]
EXAM_TYPES: tuple[ExamType, ...] = get_args(ExamType)
Action = Literal[
    "bookmark", "confirm", "suspend", "biopsy", "piece", "dismiss", "undo", "mute", "type", "exam",
    "magnify",
]  # fmt: skip
ACTIONS: tuple[Action, ...] = get_args(Action)
BackendName = Literal["tensorrt", "cuda", "cpu"]
Port = Annotated[StrictInt, Field(ge=1, le=65535)]
AeTitle = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,16}$")]
Channel = Annotated[StrictInt, Field(ge=0, le=32)]


class Peer(Document):
    host: str = ""
    port: Port = 104
    title: AeTitle = "ANY-SCP"
    tls: StrictBool = False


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
    backend: BackendName
    precision: Literal["int8", "fp16"]
    fallback: tuple[BackendName, ...]
    threads: StrictInt = Field(ge=1, le=64)
    over_time: Literal["pack", Method]


SoundChoice = Literal["off", "buzzer", "speech", "both"]


class SoundSettings(Document):
    """For each kind of prompt."""

    fault: SoundChoice
    missing: SoundChoice
    lesion: SoundChoice
    duodenum: SoundChoice
    hurried: SoundChoice
    poor_view: SoundChoice
    speaker: str

    def kinds_with(self, *sounds: SoundChoice) -> set[str]:
        choices = self.model_dump(exclude={"speaker"})
        return {kind for kind, choice in choices.items() if choice in (*sounds, "both")}


class ExamSettings(Document):
    protocol: str
    type: ExamType
    record_only: StrictBool
    sydney: StrictBool
    target_s: Seconds = Field(ge=60, le=3600)
    start_after_s: Seconds = Field(le=4)
    end_after_s: Seconds
    end_without_picture_s: Seconds
    end_frozen_s: Seconds
    dwell_s: Seconds = Field(le=4)
    station_dwell_s: Seconds = Field(le=4)
    mark_after_s: Seconds = Field(le=0.45)
    lesion_confirm_s: Seconds = Field(le=0.45)
    longest_suspension_s: Seconds
    case_held_s: Seconds


class MonitorSettings(Document):
    enabled: StrictBool
    fullscreen: StrictBool
    language: str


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


class BarcodeSettings(Document):
    device: str
    kind: Literal["serial", "evdev"]
    endoscopist_prefix: str


class StorageSettings(Document):
    warn_gb: float = Field(ge=0, strict=True)
    clips_gb: float = Field(ge=0, strict=True)
    photos_gb: float = Field(ge=0, strict=True)
    strip: StrictBool
    backup_dir: str
    keep_days: StrictInt = Field(ge=0, le=36500)
    usb_mounts: tuple[str, ...]

    @property
    def backup_places(self) -> list[Path]:
        return [Path(self.backup_dir)] if self.backup_dir else []

    @model_validator(mode="after")
    def _are_in_order(self) -> "StorageSettings":
        if not self.warn_gb >= self.clips_gb >= self.photos_gb:
            raise ValueError("warn_gb, clips_gb and photos_gb must each be no more than the last")
        return self


class ConsoleSettings(Document):
    enabled: StrictBool
    address: IPvAnyAddress
    port: Port
    certificate: str
    key: str
    terms: str


_FALSE_IS_NONE = BeforeValidator(lambda given: None if given is False else given)
Share = Annotated[float | None, Field(gt=0, lt=1, strict=True), _FALSE_IS_NONE]


class Targets(Document):
    """By the audit's measures. False sets none."""

    duration_s: Annotated[float | None, Field(gt=0, le=3600, strict=True), _FALSE_IS_NONE]
    seven_minutes: Share
    timed: Share
    photo_documented: Share
    visibility_scored: Share
    doctor_photos: Share
    reviewed_blind_spots: Share


class TlsSettings(Document):
    authority: str
    certificate: str
    key: str


class DicomSettings(TlsSettings):
    title: AeTitle
    pacs: Peer
    worklist: Peer
    commitment_port: StrictInt = Field(ge=0, le=65535)

    @model_validator(mode="after")
    def _can_answer_in_tls(self) -> "DicomSettings":
        if self.commitment_port and self.pacs.tls and not self.certificate:
            raise ValueError("storage commitment over TLS needs this box's own certificate")
        return self


class FhirSettings(TlsSettings):
    url: str
    token_file: str
    patient_system: str = Field(pattern=r"^(\w+:\S+)?$")
    accession_system: str = Field(pattern=r"^(\w+:\S+)?$")

    @model_validator(mode="after")
    def _is_safe(self) -> "FhirSettings":
        if self.url and not re.fullmatch(
            r"https?://[\w.:\[\]-]+(/[\w.~%/-]*)?", self.url, re.ASCII
        ):
            raise ValueError("give url as https://HOST/PATH, with no password or query")
        url = urlsplit(self.url)
        if url.port == 0:  # asking raises for one that is no number
            raise ValueError("url has no usable port")
        if url.scheme == "http" and url.hostname not in ("127.0.0.1", "::1", "localhost"):
            raise ValueError("url must start with https://, since patients' names go there")
        return self


class Settings(Document):
    data_dir: Path
    pack: Path
    room: str = Field(max_length=60, pattern=r"^\P{Cc}*$")
    code_page: Annotated[str, AfterValidator(_known_code_page)]
    capture: CaptureSettings
    screen: ScreenSettings
    inference: InferenceSettings
    exam: ExamSettings
    monitor: MonitorSettings
    sounds: SoundSettings
    lamp: LampSettings
    pedal: PedalSettings
    barcode: BarcodeSettings
    storage: StorageSettings
    console: ConsoleSettings
    targets: Targets
    dicom: DicomSettings
    fhir: FhirSettings

    @property
    def for_the_record(self) -> dict[str, Any]:
        """What bears on an exam's result. Paths are left out, since they may hold names."""
        kept = self.model_dump(
            mode="json",
            include={
                "room": True,
                "capture": True,
                "inference": True,
                "exam": True,
                "sounds": True,
                "lamp": {"kind", "sound"},
                "storage": {"strip"},
            },
            exclude={"capture": {"device"}, "exam": {"protocol"}, "sounds": {"speaker"}},
        )
        profile = self.screen.profile
        return kept | {"screen": {"profile": "file" if names_a_file(profile) else profile}}

    @property
    def plan_dir(self) -> Path:
        return self.data_dir / "plans"

    @property
    def active_pack_link(self) -> Path:
        return self.data_dir / "packs" / "active"
