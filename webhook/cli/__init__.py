"""The `holdfast` command."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import typer

from webhook import __version__

_COMMANDS = (
    "status",
    "wait",
    "logs",
    "approve",
    "reject",
    "waive",
    "rerun",
    "lint",
    "check",
    "scan",
    "test",
    "health",
    "schema",
    "crds",
    "disable",
    "enable",
    "serve",
    "controller",
    "run",
)
# At Python's default of 700, garbage collection is much of the cost of an import or of parsing a list.
_ALLOCATIONS_PER_COLLECTION = 10_000
_FLAGS_WITH_VALUE = ("-n", "-o", "--namespace", "--output", "--context", "--kubeconfig", "--as", "--as-group")
_FLAGS_JOINED_TO_VALUE = tuple(f"{flag}=" if flag.startswith("--") else flag for flag in _FLAGS_WITH_VALUE)


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    # Holdfast uses no plugin, and looking for them reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    arguments = command_first(sys.argv[1:])
    try:
        build_app([name for name in arguments[:1] if name in _COMMANDS] or _COMMANDS)(arguments)
    finally:
        gc.freeze()  # or Python would look through every module for garbage as it exits


def build_app(commands: Sequence[str] = _COMMANDS) -> typer.Typer:
    """Each command takes time to import and set up, so one that is called by name is built alone."""
    app = typer.Typer(
        help="Hold a deploy or a delete until its checks pass.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,  # they would print local variables, which can hold a Secret
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        callback=_options,
    )
    for name in commands:
        app.command(name)(import_module(f"webhook.cli.commands.{name}").main)
    return app


def command_first(arguments: list[str]) -> list[str]:
    """kubectl takes `-n shop status` for `status -n shop`."""
    at = 0
    while at < len(arguments):
        word = arguments[at]
        if word in _FLAGS_WITH_VALUE:
            at += 2
        elif word in ("-A", "--all-namespaces") or word.startswith(_FLAGS_JOINED_TO_VALUE):
            at += 1
        else:
            return arguments if word.startswith("-") else [word, *arguments[:at], *arguments[at + 1 :]]
    return arguments


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"holdfast {__version__}")
        raise typer.Exit


def _options(
    _: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True, help="Print the version."),
) -> None:
    pass
