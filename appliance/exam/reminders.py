"""When to interrupt for what has not been seen, and when that may make a sound.

The box cannot tell the way out from a look back at the junction. So each stage of the route has
prompts of its own, and the early stages cannot use up those of the way out.
"""

import math

from appliance.exam.completeness import Completeness
from appliance.exam.manoeuvres import ToSee, gastric_to_see, manoeuvre, way_back
from appliance.exam.prompts import Cause
from appliance.exam.route import Route

_JUST_TOLD_S = 30.0


class Reminders:
    """One exam's."""

    def __init__(self) -> None:
        self._last: tuple[float, Cause] | None = None
        self._sounded = self._sounded_late = False

    def cause(self, route: Route, sites: Completeness) -> Cause | None:
        if route.leg == "leaving_stomach":
            return self._at_cardia(route, sites)
        if route.leg and route.organ == "oesophagus" and self._last:
            return self._last[1]  # it stays up while the route makes sure of the cardia
        if route.organ != "stomach" or not route.went_on:
            return None
        to_see = gastric_to_see(sites, but=["body"]) if route.leg else {}
        only_body = gastric_to_see(sites).keys() == {"body"} and "body" not in route.visited
        if not (to_see := gastric_to_see(sites) if only_body else to_see):
            return None
        late = route.passed_pylorus
        may_sound = late and bool(route.leg) and self._may_sound(route.retroflexed)
        words = manoeuvre(to_see, sites, leaving=late)
        return Cause(("stomach", late, _listed(to_see)), words, may_sound, ("stomach", late))

    def note(self, now_s: float, cause: Cause, route: Route) -> None:
        """It has been said."""
        self._last = now_s, cause
        self._sounded |= cause.may_sound
        self._sounded_late |= cause.may_sound and route.passed_pylorus

    def _at_cardia(self, route: Route, sites: Completeness) -> Cause | None:
        if not (to_see := gastric_to_see(sites)):
            return None
        words, late = way_back(to_see, sites), route.passed_pylorus
        if not route.went_on:
            return Cause("look back", words, may_sound=False, stage="look back")
        may_sound, (told_s, told) = self._may_sound(late), self._last or (-math.inf, None)
        unchanged = told and told.occasion == ("stomach", late, _listed(to_see))
        if told and unchanged and route.departed_s - told_s < _JUST_TOLD_S and not may_sound:
            return Cause(told.occasion, words)
        occasion = "cardia", late, _listed(to_see)
        return Cause(occasion, words, may_sound, stage=occasion)  # the list only ever shrinks

    def _may_sound(self, surely_leaving: bool) -> bool:
        """Once. If that was before the pylorus, then once more on the way out."""
        return not self._sounded or (surely_leaving and not self._sounded_late)


def _listed(to_see: ToSee) -> frozenset[str]:
    return frozenset(name for own in to_see.values() for name in own)
