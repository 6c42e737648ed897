"""What a technician needs to know of a box, and nothing of its patients."""

import json
from typing import Any

from appliance.console.addresses import cable_address, console_urls
from appliance.console.tls import certificate_files, certificate_path, fingerprint
from appliance.control import client
from appliance.provision import network, slots
from appliance.provision.box import Box
from appliance.provision.release import trusted_signers
from appliance.records.journal import Journal
from appliance.records.keys import device_id
from appliance.settings.model import Settings


def identify(settings: Settings) -> dict[str, Any]:
    """Makes the record, the device's key and the console's certificate, where they are lacking."""
    journal = Journal(settings.data_dir)
    journal.close()
    files = certificate_files(settings)
    return {
        "device": device_id(journal.key.public),
        "certificate": fingerprint(files[0]) if files else None,
    }


def label_of(box: Box) -> dict[str, Any]:
    if not box.label.exists():
        return {"device": None, "certificate": None}
    return dict(json.loads(box.label.read_bytes()))


def status_of(box: Box) -> dict[str, Any]:
    box.require_installed()
    settings, label, spare = box.settings(), label_of(box), slots.spare(box)
    zone = box.root / "etc/localtime"
    cabled = label["device"] and any(path.exists() for path in network.files(box))
    port, live = settings.console.port, client.ask(box.record)
    certificate = certificate_path(settings)  # which is made again for a new address
    return label | {
        "certificate": fingerprint(certificate) if certificate and certificate.exists() else None,
        "room": settings.room,
        "time_zone": str(zone.readlink()).split("zoneinfo/")[-1] if zone.is_symlink() else None,
        "version": slots.running(box).version,
        "other_version": spare.version if spare.has_been_current else None,
        "phase": live.phase if live else "stopped",
        "console": console_urls(settings.console),
        "direct_cable": f"https://{cable_address(label['device'])}:{port}" if cabled else None,
        "signers": trusted_signers(box.signers),
    }
