"""Commands for the console and its logins."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from appliance.cli.options import with_settings

if TYPE_CHECKING:
    from appliance.settings.model import Settings


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), help="In place of console.port.")
@with_settings
def console(settings: Settings, port: int | None) -> None:
    """Serve the console by itself. `run` serves it too."""
    from appliance.daemon.background import serve

    wanted = settings.console.model_copy(
        update={"enabled": True, "port": port or settings.console.port}
    )
    serve(settings.model_copy(update={"console": wanted}))


@click.command("metrics-token")
@with_settings
def metrics_token(settings: Settings) -> None:
    """Print a new token for the console's /metrics. The one before stops working."""
    from appliance.console.metrics import new_token

    click.echo(new_token(settings.data_dir))


@click.group()
def users() -> None:
    """The console's logins."""


@users.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice(["clinician", "auditor", "technician"]), required=True)
@click.option("--generate", is_flag=True, help="Make up the password, and print it.")
@with_settings
def add_user(settings: Settings, name: str, role: str, generate: bool) -> None:
    """Add a login, or give one a new password and role. The password is read from stdin."""
    from appliance.console.accounts import new_password, set_user

    if generate:
        password = new_password()
    elif sys.stdin.isatty():
        password = click.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        password = sys.stdin.readline().rstrip("\r\n")
    set_user(settings.data_dir, name, role, password)
    click.echo(f"{name} may sign in as {role}" + f", with the password {password}" * generate)


@users.command("reset")
@click.argument("name")
@with_settings
def reset_user(settings: Settings, name: str) -> None:
    """Replace a forgotten password with a new one, and print it. The access log says so."""
    from appliance.console.accounts import reset_password

    click.echo(f"{name} may sign in with the password {reset_password(settings.data_dir, name)}")


@users.command("remove")
@click.argument("name")
@with_settings
def remove_user(settings: Settings, name: str) -> None:
    """Remove a login, which ends its sessions."""
    from appliance.console import accounts

    accounts.remove_user(settings.data_dir, name)


@users.command("list")
@with_settings
def list_users(settings: Settings) -> None:
    """Name each login and its role."""
    from appliance.console.accounts import all_users

    for user in all_users(settings.data_dir):
        click.echo(f"{user.name} {user.role}")
