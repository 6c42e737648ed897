"""What `engines inspect` found, as a person reads it."""

from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table

_MOST_LISTED = 10


def print_inspection(found: dict[str, Any]) -> None:
    columns = "Set", "Pictures", "Boxes", "Groups", "Held out", "Classes"
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0))
    for own in found["sets"]:
        counts = (own[key] for key in ("pictures", "boxes", "groups", "held_out_groups"))
        classes = own["lesions"] | own["classes"]
        listed = ", ".join(f"{name} {count}" for name, count in classes.items())
        table.add_row(own["name"], *map(str, counts), listed)
    Console(markup=False, highlight=False, emoji=False).print(table)
    for own in found["sets"]:
        click.echo("; ".join([f"{own['name']}: see {own['sheet']}", *own["warnings"]]))
    for pair in found["near_duplicates"][:_MOST_LISTED]:
        click.echo("Alike, in folds {} and {}: {} and {}".format(*pair["folds"], *pair["files"]))
    if (more := len(found["near_duplicates"]) - _MOST_LISTED) > 0:
        click.echo(f"--json lists {more} more pairs.")
