"""The pathologist's commands."""

import click

COMMANDS: tuple[click.Command, ...] = ()
