"""A report's fields, and the terms that a unit offers for them."""

from pathlib import Path
from typing import Literal

from appliance import bundled
from appliance.clinical.protocol import Words
from appliance.settings.documents import Document, checked, read_toml

FieldName = Literal[
    "indication", "sedation", "extent", "interventions", "complications", "conclusion", "follow_up"
]
FIELDS: dict[FieldName, str] = {
    "indication": "Indication",
    "sedation": "Sedation",
    "extent": "Extent reached",
    "interventions": "Interventions",
    "complications": "Complications",
    "conclusion": "Conclusion",
    "follow_up": "Follow-up",
}
BEFORE_FINDINGS: tuple[FieldName, ...] = "indication", "sedation", "extent"
AFTER_FINDINGS = tuple(name for name in FIELDS if name not in BEFORE_FINDINGS)
ONE_TERM_ONLY = "extent", "conclusion"


class ReportTerms(Document):
    indication: tuple[Words, ...]
    sedation: tuple[Words, ...]
    extent: tuple[Words, ...]
    interventions: tuple[Words, ...]
    complications: tuple[Words, ...]
    conclusion: tuple[Words, ...]
    follow_up: tuple[Words, ...]
    findings: tuple[Words, ...]

    def of(self, name: str) -> list[str]:
        return list(dict.fromkeys(getattr(self, name)))


def load_terms(own_file: str = "") -> ReportTerms:
    """Each list in a unit's own file takes the place of ours."""
    path = Path(own_file or bundled.REPORT_TERMS)
    lists = read_toml(bundled.REPORT_TERMS) | (read_toml(path) if own_file else {})
    return checked(ReportTerms, lists, path, "console.md")
