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
from appliance.errors import UserError
from appliance.wording import character, notices

if TYPE_CHECKING:
    from appliance.settings import Settings


@click.command()
@click.argument("images", type=PATH, nargs=-1, required=True)
@magnified_option
@json_option
@with_settings
def analyse(settings: Settings, images: tuple[Path, ...], magnified: bool, as_json: bool) -> int:
    """Give the region and lesions of each still. Nothing is stored."""
    from appliance.capture.frame import Frame
    from appliance.capture.profile import load_profile
    from appliance.capture.screen import Picture, Screen
    from appliance.capture.stills import read_still
    from appliance.inference.characteriser import start_experts
    from appliance.inference.networks import start_networks
    from appliance.inference.pack import load_pack
    from appliance.pipeline.report import characterise_still, frame_report

    pack = load_pack(settings.pack)
    networks = click.get_current_context().with_resource(closing(start_networks(pack, settings)))
    if networks.fault:
        complain(f"{networks.fault}: {networks.cause}")
    engine, experts = networks.engine, start_experts(pack)
    screen = Screen(load_profile(settings.screen.profile), engine.manifest.input_size)
    abilities, failures = engine.abilities, 0
    for path in images:
        try:
            found = screen.read_still(Frame(0, 0.0, read_still(path), 0.0))
        except UserError as error:  # one bad file must not cost the rest of a batch
            complain(str(error))
            failures += 1
            continue
        seen, picture = engine.observe(found, 0.0), found if isinstance(found, Picture) else None
        shown = [lesion for lesion in seen.lesions if abilities.shows(lesion, seen)]
        region = abilities.region_of(seen)
        line = {"file": str(path), **frame_report(picture, seen, region, shown)}
        applying = [e for e in experts if e.task.applies.holds(region, seen.light, magnified)]
        line["characterisations"] = characterise_still(applying, picture, shown) if picture else []
        if as_json:
            print_json(line)
        else:
            click.echo(_sentence(line))
    if not as_json and failures < len(images):
        click.echo(" ".join(notices("replay", engine.manifest.grades)))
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
