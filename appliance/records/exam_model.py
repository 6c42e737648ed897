"""An exam as readers get it. Its JSON and config/exam.schema.json follow from these types."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from appliance.clinical import protocol as clinical
from appliance.clinical.places import Place, Wall
from appliance.clinical.protocol import SiteState
from appliance.exam import events
from appliance.exam.photo_choice import Occasion
from appliance.geometry import Box
from appliance.privacy.withheld import Withheld
from appliance.records.review_model import Case, FindingReview, Model, Review
from appliance.settings.model import ExamType


class Evidence(Model):
    """Why a site is seen. Only the pack's has an `output`, and only in a folder a `still`."""

    by: Literal["pack", "endoscopist"]
    time_s: float
    output: str | None = None
    still: int | None = None

    @model_serializer(mode="wrap")
    def _without_nulls(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in dump(self).items() if value is not None}


class Site(Model):
    """As the exam left it, before any review."""

    name: str
    title: str
    region: str
    state: SiteState
    pack_state: SiteState
    dwell_s: float | None
    first_seen_s: float | None
    evidence: Evidence | None
    photo: str | None
    frozen: bool
    shown_by: tuple[str, ...] = ()
    place: Place | None = None
    walls: tuple[Wall, ...] = ()


class ReviewedSite(Site):
    """With a reviewer's correction, and whose word its state is."""

    by: Literal["pack", "endoscopist", "reviewer"]


class ProtocolResult(Model):
    title: str
    summary: str
    complete: bool
    seen: int
    assessable: int
    unjudged: int = 0
    blind_spots: int | None
    blind_spot_rate: float | None
    sites: list[Site]

    @property
    def definition(self) -> clinical.Protocol:
        fields = set(clinical.Site.model_fields)
        sites = tuple(clinical.Site(**site.model_dump(include=fields)) for site in self.sites)
        return clinical.Protocol(title=self.title, source="", sites=sites)


class Times(Model):
    inside_s: float
    meets_7_minutes: bool | None
    organs_s: dict[str, float]
    clear_view_s: float
    gaps_s: float


@dataclass(frozen=True)
class Finding(events.FindingConfirmed):
    """Its region is the one that it was longest seen in."""

    best_score: float
    in_view_s: list[tuple[float, float]]
    photo: str | None
    clip: str | None
    review: FindingReview | None
    dismissed_s: float | None = None
    """When the endoscopist dismissed it. A reviewer's verdict supersedes that."""

    @property
    def reviewed_label(self) -> str:
        return self.review.label if self.review else self.label

    @property
    def is_rejected(self) -> bool:
        return self.review.verdict == "rejected" if self.review else self.dismissed_s is not None

    @property
    def is_submucosal(self) -> bool:
        return bool(self.review and self.review.submucosal)


@dataclass(frozen=True)
class Characterisation(events.Characterised):
    heat_map: str | None


@dataclass(frozen=True, kw_only=True)
class Attachment(events.Attachment):
    file: str | None
    sha256: str


class Photo(Model):
    """One that was withheld has no file."""

    time_s: float
    occasion: Occasion
    region: str | None
    station: str | None
    site: str | None
    finding: int | None
    box: Box | None
    file: str | None
    sha256: str | None
    withheld: Withheld | None = None


class StripPicture(Model):
    """A gap has no file."""

    time_s: float
    file: str | None = None
    sha256: str | None = None
    region: str | None = None


class Imported(Model):
    """It came from a list of recordings, which gave its date."""

    at: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    recordings: tuple[str, ...]
    """A fingerprint of each file."""
    at_most_hz: float | None
    """How many frames a second were analysed, if not all."""


class RecordedExam(Model):
    id: str
    started_at: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    date_reliable: bool
    origin: Literal["live", "replay", "simulated"]
    imported: Imported | None = None
    device: str | None
    software: str
    pack: str
    backend: str
    precision: str
    grades: dict[str, Literal["validated", "experimental", "off"]]
    config: dict[str, Any] | None
    type: ExamType
    record_only: bool
    status: Literal[events.Status, "in_progress"]
    end_reason: str | None
    duration_s: float
    case: Case | None
    regions: dict[str, SiteState]
    sites: dict[str, SiteState]
    seen_at_s: dict[str, float]
    protocol: ProtocolResult
    times: Times | None
    photos: list[Photo]
    attachments: list[Attachment]
    strip: list[StripPicture] = []
    doubts: list[events.BoundaryDoubted]
    # Events at the same time stand in the timeline in this order.
    actions: list[events.Acted]
    prompts: list[events.Prompted]
    findings: list[Finding]
    dismissals: list[events.Dismissed] = []
    biopsies: list[events.Biopsied] = []
    undos: list[events.Undone] = []
    characterisations: list[Characterisation]
    faults: list[events.Faulted]
    gaps: list[events.AnalysisMissed]
    pauses: list[events.MarksPaused]
    review: Review

    @property
    def start(self) -> datetime:
        return datetime.fromisoformat(self.started_at)

    @property
    def stored_at(self) -> datetime:
        """When it joined the record, which retention counts from."""
        return datetime.fromisoformat(self.imported.at) if self.imported else self.start

    @property
    def is_withdrawn(self) -> bool:
        """Voided, or replaced by a split or a merge."""
        return self.review.void or bool(self.review.replaced_by)

    @property
    def reviewed_sites(self) -> list[ReviewedSite]:
        def reviewed(site: Site) -> ReviewedSite:
            changes: dict[str, Any] = {"by": site.evidence.by if site.evidence else "pack"}
            if corrected := self.review.sites.get(site.name):
                picture = self.picture_named(self.review.site_pictures.get(site.name))
                photo = picture.file if picture else site.photo
                changes = {"state": corrected, "by": "reviewer", "photo": photo}
            return ReviewedSite(**vars(site) | changes)

        return list(map(reviewed, self.protocol.sites))

    @property
    def all_events(self) -> list[events.Event]:
        lists = (value for value in vars(self).values() if isinstance(value, list))
        return [item for items in lists for item in items if isinstance(item, events.Event)]

    @property
    def media(self) -> list[Photo | Attachment | StripPicture]:
        return [*self.photos, *self.attachments, *self.strip]

    @property
    def report_pictures(self) -> list[Photo | StripPicture]:
        """Its photos, and those of the strip that a reviewer chose."""
        chosen = {item.photo for item in self.review.findings}
        chosen |= {site.photo for site in self.reviewed_sites}
        return [*self.photos, *(p for p in self.strip if p.file and p.file in chosen)]

    def picture_named(self, name: str | None) -> Photo | StripPicture | None:
        pictures: list[Photo | StripPicture] = [*self.photos, *self.strip] if name else []
        return next((p for p in pictures if p.file and Path(p.file).name == name), None)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")
