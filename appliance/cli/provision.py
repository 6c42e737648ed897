"""Commands that install, update and retire a box."""

import click

COMMANDS: tuple[click.Command, ...] = ()
