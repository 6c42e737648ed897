"""Which site the pedal would confirm. The screen names it before the press."""

from appliance.clinical.anatomy import ORGANS, REGIONS, STATIONS
from appliance.clinical.protocol import Site
from appliance.exam.completeness import Completeness
from appliance.exam.observation import Observation
from appliance.exam.ring_buffer import RingBuffer
from appliance.exam.route import Route

_OUTPUTS = (*REGIONS, *STATIONS)
_WINDOW_S = 2.0
_RECONSIDER_S = 1.0  # it must hold still for long enough to be read


class SiteToConfirm:
    """The likeliest site that is still open, in the organ that the scope is in."""

    def __init__(self) -> None:
        self.site: Site | None = None
        self._chances = RingBuffer(_WINDOW_S, len(_OUTPUTS))
        self._chosen_s = 0.0

    def withdraw(self, now_s: float) -> None:
        """So that a press made twice does not confirm the next site too."""
        self.site, self._chosen_s = None, now_s

    def step(self, seen: Observation, span_s: float, route: Route, sites: Completeness) -> None:
        if seen.clear and span_s:
            chances = {**seen.regions, **seen.stations}
            self._chances.push(seen.time_s, span_s, [chances.get(name, 0) for name in _OUTPUTS])
        if self.site and sites.sites[self.site.name] not in ("not_seen", "not_assessed"):
            self.withdraw(seen.time_s)
        if seen.time_s - self._chosen_s < _RECONSIDER_S or not span_s:
            return
        organ = "duodenum" if route.beyond_pylorus else route.organ
        lately = dict(zip(_OUTPUTS, self._chances.seconds(seen.time_s), strict=True))
        self._chosen_s = seen.time_s
        self.site = max(
            (s for s in sites.having("not_seen", "not_assessed") if ORGANS[s.region] == organ),
            key=lambda site: lately[site.region] + sum(lately[name] for name in site.shown_by) / 2,
            default=None,
        )
