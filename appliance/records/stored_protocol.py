"""An exam's protocol, as its row holds it. Places have a column of their own, since an earlier
release refuses a protocol that has them."""

import json
from functools import lru_cache

from appliance import bundled
from appliance.clinical.protocol import Protocol, load_protocol
from appliance.records.tables import Row

_PLACE = {"place", "walls"}


def protocol_columns(protocol: Protocol) -> Row:
    return {
        "protocol": protocol.model_dump_json(exclude={"sites": {"__all__": _PLACE}}),
        "places": json.dumps(_places(protocol)),
    }


def protocol_of(exam: Row) -> Protocol:
    return _read(exam["protocol"], exam.get("places"))


@lru_cache(maxsize=16)
def _read(stored: str, places: str | None) -> Protocol:
    protocol = json.loads(stored)
    known = _from_ours(Protocol.model_validate(protocol)) if places is None else json.loads(places)
    sites = [site | known.get(site["name"], {}) for site in protocol["sites"]]
    return Protocol.model_validate(protocol | {"sites": sites})


def _places(protocol: Protocol) -> Row:
    return {site.name: site.model_dump(include=_PLACE) for site in protocol.sites if site.place}


def _from_ours(protocol: Protocol) -> Row:
    """For an exam from before there were places, under one of our protocols."""
    ours = (load_protocol(path.stem) for path in bundled.PROTOCOLS.glob("*.toml"))
    stored = protocol_columns(protocol)["protocol"]
    return next((_places(p) for p in ours if protocol_columns(p)["protocol"] == stored), {})
