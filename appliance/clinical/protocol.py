"""A protocol: the sites that an exam should show, and which of a pack's outputs shows each."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, model_validator

from appliance import bundled
from appliance.clinical.anatomy import REGIONS, STATION_REGIONS
from appliance.clinical.places import LEVELS, REGION_PLACES, Place, Position, Wall, station_position
from appliance.clinical.wording import term
from appliance.language.phrase import Phrase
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
    place: Place | None = None
    walls: tuple[Wall, ...] = ()

    @property
    def words(self) -> Phrase:
        return Phrase(self.title)

    @property
    def positions(self) -> tuple[Position, ...]:
        """Where it is drawn. With no place of its own, that is where its stations are."""
        if self.place:
            return tuple((self.place, wall) for wall in self.walls or [None])
        return () if self.region in self.shown_by else tuple(map(station_position, self.shown_by))

    def is_in_photo(self, site: str | None, station: str | None, region: str | None) -> bool:
        """Given what a photo was filed under."""
        return site == self.name or station in self.shown_by or region in self.shown_by

    @model_validator(mode="after")
    def _lies_in_its_region(self) -> "Site":
        if self.region not in REGIONS:
            raise ValueError(f"the region {self.region} is none of {', '.join(REGIONS)}")
        for output in self.shown_by:
            if STATION_REGIONS.get(output, output) != self.region:
                raise ValueError(
                    f"{output} is neither the region {self.region} nor a station in it"
                )
        if self.place and self.place not in (places := REGION_PLACES[self.region]):
            raise ValueError(f"{self.place} is not in the {self.region}; use {', '.join(places)}")
        if bool(self.walls) != (self.place in LEVELS):
            raise ValueError(f"walls go with these places, and no other: {', '.join(LEVELS)}")
        return self


class Protocol(Document):
    title: Words
    source: str
    sites: tuple[Site, ...] = Field(min_length=1)

    def within(self, region: str) -> list[Site]:
        return [site for site in self.sites if site.region == region]

    def whole(self, region: str) -> Site | None:
        """The site that stands for all of a region."""
        own = self.within(region)
        alone = len(own) == 1
        return next((s for s in own if not s.positions and (alone or s.shown_by)), None)

    def region_words(self, region: str) -> Phrase:
        """In the protocol's own words, where it has them."""
        return site.words if (site := self.whole(region)) else term(region)

    @model_validator(mode="after")
    def _sites_differ(self) -> "Protocol":
        def crowded(names: Sequence[Hashable], most: int = 1) -> Hashable:
            return next((name for name, count in Counter(names).items() if count > most), None)

        if name := crowded([site.name for site in self.sites]):
            raise ValueError(f"two sites are named {name}")
        if output := crowded([output for site in self.sites for output in set(site.shown_by)]):
            raise ValueError(f"{output} shows two sites, so it is too coarse to credit either")
        if region := crowded([site.region for site in self.sites], MOST_IN_A_REGION):
            raise ValueError(f"the {region} has over {MOST_IN_A_REGION} sites")
        spots = [
            " ".join(filter(None, position)) + " in retroflexion" * (s.region == "body-retroflexed")
            for s in self.sites
            for position in set(s.positions)
        ]
        if spot := crowded(spots):
            raise ValueError(f"two sites have the place {spot}")
        return self


def load_protocol(name: str) -> Protocol:
    path = ours_or_file(name, bundled.PROTOCOLS, "protocol")
    return checked(Protocol, read_toml(path), path, "completeness.md")
