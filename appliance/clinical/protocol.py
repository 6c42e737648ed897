"""A protocol: the sites that an exam should show, and which of a pack's outputs shows each."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, model_validator

from appliance import bundled
from appliance.clinical.anatomy import REGIONS, STATION_REGIONS
from appliance.settings.documents import Document, checked, ours_or_file, read_toml

MOST_IN_A_REGION = 8  # what the map has room for

SiteState = Literal["seen", "not_seen", "not_assessed", "not_applicable"]
Words = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=40, pattern=r"^[^\x00-\x1f]*$"
    ),
]


class Site(Document):
    name: Annotated[str, Field(max_length=40, pattern=r"^\w[\w-]*$")]
    title: Words
    region: str
    shown_by: tuple[str, ...] = ()
    """Regions or stations, any one of which credits it."""

    @model_validator(mode="after")
    def _lies_in_its_region(self) -> "Site":
        if self.region not in REGIONS:
            raise ValueError(f"the region {self.region} is none of {', '.join(REGIONS)}")
        for output in self.shown_by:
            if STATION_REGIONS.get(output, output) != self.region:
                raise ValueError(
                    f"{output} is neither the region {self.region} nor a station in it"
                )
        return self


class Protocol(Document):
    title: Words
    source: str
    sites: tuple[Site, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _sites_differ(self) -> "Protocol":
        def crowded(names: list[str], most: int = 1) -> str | None:
            return next((name for name, count in Counter(names).items() if count > most), None)

        if name := crowded([site.name for site in self.sites]):
            raise ValueError(f"two sites are named {name}")
        if output := crowded([output for site in self.sites for output in set(site.shown_by)]):
            raise ValueError(f"{output} shows two sites, so it is too coarse to credit either")
        if region := crowded([site.region for site in self.sites], MOST_IN_A_REGION):
            raise ValueError(f"the {region} has over {MOST_IN_A_REGION} sites")
        return self


def load_protocol(name: str) -> Protocol:
    path = ours_or_file(name, bundled.PROTOCOLS, "protocol")
    return checked(Protocol, read_toml(path), path, "completeness.md")
