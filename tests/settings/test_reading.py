import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from appliance import bundled
from appliance.errors import UserError
from appliance.provision.cloning import dotted
from appliance.settings.documents import read_toml
from appliance.settings.model import parse_rate
from appliance.settings.reading import load_settings


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "site.toml").write_bytes(text.encode(encoding))
    return load_settings(tmp_path / "site.toml")


def test_a_file_changes_only_what_it_names(tmp_path):
    settings = load(tmp_path, '[capture]\nrate = "60000/1001"\n')
    assert settings.capture.rate == pytest.approx(59.94, abs=0.001)
    assert settings.capture.width == 1920
    assert settings.pack == bundled.STARTER_PACK


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    assert load(tmp_path, "[exam]\r\ndwell_s = 2\r\n", "utf-8-sig").exam.dwell_s == 2


def test_paths_start_from_the_file_and_the_command_line_wins(tmp_path):
    settings = load(tmp_path, 'data_dir = "d"\npack = "p"\n[screen]\nprofile = "room.toml"')
    assert (settings.data_dir, settings.pack) == (tmp_path / "d", tmp_path / "p")
    assert settings.screen.profile == str(tmp_path / "room.toml")
    assert load_settings(tmp_path / "site.toml", Path("x"), Path("y")).data_dir == Path("x")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("colour = 1", "unknown key colour"),
        ("[exam]\ndwel_s = 1", "unknown key exam.dwel_s"),
        ("[exam]\ndwell_s = -1", "exam.dwell_s"),
        ("[exam]\ndwell_s = nan", "exam.dwell_s"),
        ("[exam]\ndwell_s = true", "exam.dwell_s"),
        ('[capture]\nrate = "1/0"', "capture.rate"),
        ('[inference]\nbackend = "opencl"', "inference.backend"),
        ("[lamp]\nred = 2", "a relay of their own"),
        ('[pedal]\nswitches = [{ key = 30, tap = "mute" }]', "needs a line"),
        ('[pedal]\nswitches = [{ line = "cts", tap = "photo" }]', "pedal.switches.0.tap"),
        ("exam = 3", "exam"),
        ("[exam", "not valid TOML"),
    ],
)
def test_mistakes_are_named(tmp_path, text, cause):
    with pytest.raises(UserError, match=re.escape(cause)):
        load(tmp_path, text)


@given(st.text(alphabet="0123456789/.- na", max_size=8))
def test_a_rate_is_in_range_or_refused(text):
    try:
        rate_hz = parse_rate(text)
    except ValueError:
        return
    assert 1 <= rate_hz <= 120


def test_every_setting_of_the_last_release_is_read_as_written():
    path = Path(__file__).with_name("released.toml")
    written = dict(dotted(read_toml(path)))
    read = dict(dotted(load_settings(path).model_dump(mode="json", exclude_unset=True)))
    assert len(written) > 55
    differing = {key for key, value in written.items() if read[key] != value}
    assert differing == {"data_dir", "pack"}  # paths are made whole
