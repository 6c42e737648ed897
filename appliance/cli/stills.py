"""The command that looks at single images."""

from __future__ import annotations

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from appliance.cli.options import (
    PATH,
    complain,
    json_option,
    magnified_option,
    print_json,
    with_settings,
)
from appliance.clinical.wording import character, notices
from appliance.errors import UserError

if TYPE_CHECKING:
    from appliance.settings.model import Settings


@click.command()
@click.argument("images", type=PATH, nargs=-1, required=True)
@magnified_option
@json_option
@with_settings
def analyse(settings: Settings, images: tuple[Path, ...], magnified: bool, as_json: bool) -> int:
    """Give the region and lesions of each still, or of a folder's. Nothing is stored."""
    from appliance.capture.stills import counting_order, is_still
    from appliance.inference.backend import BackendError
    from appliance.inference.networks import start_networks
    from appliance.inference.pack import load_pack
    from appliance.inference.still_analysis import StillAnalyser

    pack = load_pack(settings.pack)
    networks = click.get_current_context().with_resource(closing(start_networks(pack, settings)))
    if networks.fault:
        complain(f"{networks.fault}: {networks.cause}")
    analyser = StillAnalyser(pack, networks.engine, settings.screen.profile, magnified)
    failures = 0
    files: list[Path] = []
    for path in images:
        within = sorted(
            filter(is_still, path.rglob("*")), key=lambda f: (f.parent, counting_order(f))
        )
        files += within or [path]
    for path in files:
        try:
            line = analyser.analyse(path)
        except BackendError:
            raise
        except UserError as error:  # one bad file must not cost the rest of a batch
            complain(str(error))
            failures += 1
            continue
        if as_json:
            print_json(line)
        else:
            click.echo(_sentence(line))
    if not as_json and failures < len(files):
        click.echo(" ".join(notices("replay", pack.manifest.grades, pack.title)))
    return 1 if failures else 0


def _sentence(line: dict[str, Any]) -> str:
    if line["picture"] is None:
        place = "no picture"
    elif line["presence"] == "outside":
        place = "outside the body"
    else:
        inspectable = line["clear"] and not line["obscured"]
        place = line["region"] or ("region unsure" if inspectable else "view unclear")
    marks = [
        f"{found['label']} {found['score']:.2f} at {[round(edge) for edge in found['box']]}"
        for found in line["lesions"]
        if found["shown"]
    ]
    marks += [character(said) for said in line["characterisations"] if said["grade"] != "off"]
    return f"{line['file']}: {'; '.join([place, *marks])}"
