import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance.clinical.anatomy import REGIONS, STATIONS
from appliance.clinical.protocol import load_protocol
from appliance.errors import UserError
from appliance.settings.model import EXAM_TYPES
from appliance.settings.reading import load_settings
from tests.fakes import ASSESSABLE, completeness

SIZES = {"regions": 7, "sss": 22, "wisense": 26, "bsg": 8, "esge": 10, "weo": 28}
OWN = """title = "Ours"
source = "The unit's own"
sites = [{ name = "low", title = "Low", region = "antrum", shown_by = ["A1", "L1"] }, %s]
"""


@pytest.mark.parametrize(
    ("name", "summary"),
    [
        ("regions", "6 of 6 assessable; duodenum not assessed"),
        ("sss", "0 of 0 assessable; 22 sites not assessed"),
        ("wisense", "1 of 1 assessable; 25 sites not assessed"),
        ("bsg", "4 of 4 assessable; 4 sites not assessed"),
        ("esge", "5 of 5 assessable; 5 sites not assessed"),
        ("weo", "1 of 1 assessable; 27 sites not assessed"),
    ],
)
def test_regions_credit_no_finer_site_and_make_no_exam_complete(name, summary):
    sites = completeness(ASSESSABLE, load_protocol(name))
    assert (len(sites.sites), sites.summary, sites.complete) == (SIZES[name], summary, False)


def test_all_22_stations_complete_the_sss():
    sites = completeness(STATIONS, load_protocol("sss"))
    assert (list(sites.sites), sites.complete) == (list(STATIONS), True)


def test_a_units_own_file_is_found_from_the_settings_and_any_of_its_outputs_credits(tmp_path):
    (tmp_path / "Ours.TOML").write_text(OWN % "", encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "box.toml").write_text('[exam]\nprotocol = "Ours.TOML"')
    protocol = load_protocol(load_settings(tmp_path / "box.toml").exam.protocol)
    cases = (["L1"], []), ([], ["A1", "L1"]), ([], ["A1"]), (["antrum"], [])
    states = [completeness(seen, protocol, known).sites["low"] for seen, known in cases]
    assert states == ["seen", "not_seen", "not_assessed", "not_assessed"]


@pytest.mark.parametrize(
    ("site", "cause"),
    [
        ('name = "low", region = "body"', "two sites are named low"),
        ('name = "x", region = "colon"', "region colon"),
        ('name = "x", region = "body", shown_by = ["antrum"]', "antrum is neither"),
        ('name = "x", region = "antrum", shown_by = ["A1"]', "A1 shows two sites"),
        ('name = "x", region = "body", place = "bulb"', "bulb is not in the body"),
        ('name = "x", region = "body", place = "lower-third"', "walls go with"),
        ('name = "x", region = "antrum", place = "pylorus", walls = ["lesser"]', "walls go with"),
        ('name = "x", region = "antrum", place = "antrum", walls = ["lesser"]', "antrum lesser"),
        ('name = "x", region = "body", shownby = ["A2"]', "unknown key sites.1.shownby"),
    ],
)
def test_a_mistake_in_a_protocol_is_named(tmp_path, site, cause):
    (tmp_path / "ours.toml").write_text(OWN % f'{{ title = "X", {site} }}')
    with pytest.raises(UserError, match=cause):
        load_protocol(str(tmp_path / "ours.toml"))


def test_an_unknown_protocol_lists_ours():
    with pytest.raises(UserError, match="bsg, esge, regions"):
        load_protocol("ssS22")


@given(
    st.sampled_from(list(SIZES)),
    st.sets(st.sampled_from([*REGIONS, *STATIONS])),
    st.sampled_from(EXAM_TYPES),
    st.booleans(),
)
def test_a_site_is_seen_only_on_its_own_evidence(name, seen, exam_type, blind):
    protocol = load_protocol(name)
    sites = completeness(seen, protocol, exam_type=exam_type, blind=blind)
    assert sites.having("seen") == [site for site in protocol.sites if seen & set(site.shown_by)]
    assert not (blind and sites.having("not_seen"))
