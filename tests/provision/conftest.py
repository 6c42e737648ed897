import json

import pytest

from appliance.console import accounts
from appliance.provision import service, slots, status
from appliance.provision.box import Box
from appliance.provision.installing import InstallOptions, install
from appliance.records.keys import SigningKey
from appliance.settings.reading import load_settings
from tests.provision.releases import hollow_bundle, unpack_hollow


@pytest.fixture
def key(tmp_path):
    return SigningKey(tmp_path / "release.key")


@pytest.fixture
def hollow(monkeypatch):
    """Slots hold no program, and every test of theirs passes. test_life.py uses real ones."""

    def run(slot, doing, *arguments):
        settings = load_settings(slot.path.parents[3] / "etc/gastrowatch/gastrowatch.toml")
        if "identify" in arguments:
            return json.dumps(status.identify(settings))
        if "list" in arguments:
            return "".join(user.name for user in accounts.all_users(settings.data_dir))
        if "add" in arguments:
            accounts.set_user(settings.data_dir, arguments[2], "technician", "a-first-password")
            return "a-first-password"
        return json.dumps({"migrated": False})

    monkeypatch.setattr(slots, "_unpack", unpack_hollow)
    monkeypatch.setattr(slots, "_sync", lambda slot: None)
    monkeypatch.setattr(slots.Slot, "run", run)
    monkeypatch.setattr(service, "run_on_trial", lambda box, slot: None)


@pytest.fixture
def first(tmp_path, key):
    return hollow_bundle(tmp_path / "first", key, "1.0.0")


@pytest.fixture
def second(tmp_path, key, first):
    return hollow_bundle(tmp_path / "second", key, "1.10.0")


@pytest.fixture
def box(tmp_path, hollow, first):
    install(
        box := Box(tmp_path / "root"), first, InstallOptions(room="Room 1", time_zone="Asia/Tokyo")
    )
    return box
