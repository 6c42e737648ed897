"""An exam's rows, summed up as its completeness and its times."""

import json
from collections import defaultdict
from collections.abc import Mapping

from appliance.clinical.protocol import Site
from appliance.clinical.wording import SHORTEST_EXAM_S
from appliance.exam.completeness import Completeness, assess
from appliance.records.stored_protocol import protocol_of
from appliance.records.tables import Row, Rows

_TIMED_ORGANS = ("oesophagus", "stomach", "past_pylorus", "unknown")
_MAY_BE_TOO_LONG = {"rejoined", "recognised_late", "anatomy_lost"}


def completeness_of(exam: Row, sites: list[Row], actions: list[Row], blind: bool) -> Completeness:
    outputs = {site["name"]: site["state"] for site in sites}
    known = {site["name"] for site in sites if site["state"] == "not_seen"}
    unwatched = {name for name in known if outputs[name] == "not_assessed"}
    protocol = protocol_of(exam)
    return assess(protocol, outputs, _confirmed(actions), exam["type"], blind, unwatched)


def protocol_report(
    completeness: Completeness,
    by_pack: Completeness,
    rows: Rows,
    actions: list[Row],
    photos: list[Row],
) -> Row:
    dwell_s, confirmed = _summed(rows["progress"], "dwell_s"), _confirmed(actions)
    earned = [row for row in rows["sites"] if row["state"] == "seen"]

    def described(site: Site) -> Row:
        credit = next((row for row in earned if row["name"] in site.shown_by), {})
        own = [
            photo
            for photo in filter(lambda photo: photo["file"], photos)
            if site.is_in_photo(photo["site"], photo["station"], photo["region"])
        ]
        best = [p["file"] for p in own if p["occasion"] == "automatic" or p["site"] == site.name]
        evidence = None
        if site.name in confirmed:
            evidence = {"by": "endoscopist", "time_s": confirmed[site.name]}
        elif credit:
            evidence = {"by": "pack", "time_s": credit["time_s"], "output": credit["name"]}
            evidence["still"] = credit["still"]
        dwelt_s = None if dwell_s is None else round(sum(dwell_s[n] for n in site.shown_by), 2)
        state = completeness.sites[site.name]
        return {
            "name": site.name,
            "title": site.title,
            "region": site.region,
            "shown_by": site.shown_by,
            "place": site.place,
            "walls": site.walls,
            "state": state,
            "pack_state": by_pack.sites[site.name],
            "dwell_s": dwelt_s if credit or state == "not_seen" else None,
            "first_seen_s": credit.get("since_s") if credit else confirmed.get(site.name),
            "evidence": evidence,
            "photo": best[-1] if best and evidence else None,
            "frozen": any(photo["occasion"] == "freeze" for photo in own),
        }

    seen, assessable = completeness.seen, completeness.assessable
    judged = not completeness.unjudged
    return {
        "title": completeness.protocol.title,
        "summary": completeness.summary,
        "complete": completeness.complete,
        "seen": seen,
        "assessable": assessable,
        "unjudged": len(by_pack.unjudged),
        "blind_spots": assessable - seen if judged else None,
        "blind_spot_rate": round(1 - seen / assessable, 3) if assessable and judged else None,
        "sites": list(map(described, completeness.protocol.sites)),
    }


def times_report(
    progress: list[Row], gaps: list[Row], doubts: list[Row], finished: bool
) -> Row | None:
    """None for stills."""
    if (organ_s := _summed(progress, "organ_s")) is None:
        return None
    inside_s, causes = progress[-1]["inside_s"], {doubt["cause"] for doubt in doubts}
    # A doubt counts only if it could turn the answer round.
    if long_enough := inside_s >= SHORTEST_EXAM_S:
        known = not causes & _MAY_BE_TOO_LONG
    else:
        known = finished and not causes - _MAY_BE_TOO_LONG
    return {
        "inside_s": inside_s,
        "meets_7_minutes": long_enough if known else None,
        "organs_s": {organ: round(organ_s[organ], 2) for organ in _TIMED_ORGANS},
        "clear_view_s": round(sum(row["clear_s"] for row in progress), 2),
        "gaps_s": round(sum(gap["duration_s"] for gap in gaps), 2),
    }


def _confirmed(actions: list[Row]) -> dict[str, float]:
    return {row["value"]: row["time_s"] for row in actions if row["action"] == "confirm"}


def _summed(progress: list[Row], column: str) -> Mapping[str, float] | None:
    total: defaultdict[str, float] = defaultdict(float)
    parts = json.loads(f"[{','.join(row[column] for row in progress)}]")
    for part in parts:
        for name, seconds in part.items():
            total[name] += seconds
    return total if parts else None
