"""The site that the endoscopist confirms. Each press steps to the next, and a pause settles it."""

from appliance.clinical.anatomy import ORGANS, REGIONS, STATIONS
from appliance.clinical.protocol import Site
from appliance.exam.completeness import Completeness
from appliance.exam.observation import Observation
from appliance.exam.ring_buffer import RingBuffer
from appliance.exam.route import Route

SETTLES_S = 3.0
_OUTPUTS = (*REGIONS, *STATIONS)
_WINDOW_S = 2.0
_RECONSIDER_S = 1.0  # the offer must hold still for long enough to be read
_LEAST_SHARE = 0.3  # of the window, for a region to count as in view


class SiteChoice:
    def __init__(self) -> None:
        self.offer: Site | None = None
        """What one press would confirm: the only open site that the view can be of."""
        self.choices: list[Site | None] = []
        """While choosing. The first is the one that stands, and None confirms nothing."""
        self.settles_s = 0.0
        self._open: list[Site] = []
        self._chances = RingBuffer(_WINDOW_S, len(_OUTPUTS))
        self._ranked: tuple[float, Completeness | None] = 0.0, None

    def press(self, now_s: float) -> None:
        if self.choices:
            self.choices = [*self.choices[1:], self.choices[0]]
        elif self._open:
            self.choices = [*self._open, None] if self.offer else [None, *self._open]
        self.settles_s = now_s + SETTLES_S

    def step(self, seen: Observation, span_s: float, route: Route, sites: Completeness) -> None:
        if seen.clear and span_s:
            chances = {**seen.regions, **seen.stations}
            self._chances.push(seen.time_s, span_s, [chances.get(name, 0) for name in _OUTPUTS])
        ranked_s, ranked = self._ranked
        if ranked is not sites or (span_s and seen.time_s - ranked_s >= _RECONSIDER_S):
            self._ranked = seen.time_s, sites
            self._rank(seen.time_s, route, sites)

    def _rank(self, now_s: float, route: Route, sites: Completeness) -> None:
        lately = dict(zip(_OUTPUTS, self._chances.seconds(now_s), strict=True))
        region: str | None = max(REGIONS, key=lately.__getitem__)
        if route.beyond_pylorus or lately[str(region)] < _LEAST_SHARE * _WINDOW_S:
            region = "duodenum" if route.beyond_pylorus else None
        organ = ORGANS[region] if region else route.organ

        def nearness(site: Site) -> tuple[bool, bool, float]:
            chance = lately[site.region] + sum(lately[name] for name in site.shown_by)
            return site.region == region, ORGANS[site.region] == organ, chance

        self._open = sorted(sites.having("not_seen", "not_assessed"), key=nearness, reverse=True)
        here = [site for site in self._open if site.region == region]
        self.offer = here[0] if len(here) == 1 else None
