"""Commands that check a box and fit it to its processor."""

import click

COMMANDS: tuple[click.Command, ...] = ()
