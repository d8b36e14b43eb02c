"""The `haarvest` command. Each subcommand is a module with a `command`: a function, or a Typer of its own."""

import io
import os
import signal
import sys
import warnings
from importlib import import_module

import typer

from haarvest import __version__
from haarvest._util.terminal import tell
from haarvest.errors import HaarvestError, HaarvestWarning, SettingError, cause_of

COMMANDS = ("demo", "detect", "blur", "train", "evaluate", "inspect", "export", "recognize", "studio", "cascades")
FAILED, WRONG_USAGE = 1, 2


def main() -> None:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    app.callback()(_about)
    # Start-up time counts, so only the command that was asked for is imported.
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        command = import_module(f"haarvest._cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, epilog=_epilog(name))
        else:
            app.command(name, epilog=_epilog(name))(command)
    warnings.simplefilter("always", HaarvestWarning)
    warnings.showwarning = lambda message, *_: tell(f"note: {message}")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Windows would give a redirected stream its local code page.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    on_sigterm = signal.signal(signal.SIGTERM, signal.default_int_handler)  # It acts as Ctrl-C.
    try:
        app(prog_name="haarvest", windows_expand_args=False)  # Commands expand wildcards themselves.
    except HaarvestError as error:
        tell(f"error: {error}")
        sys.exit(WRONG_USAGE if isinstance(error, SettingError) else FAILED)
    except OSError as error:
        tell(f"error: {os.fsdecode(error.filename or 'output')}: {cause_of(error)}")
        sys.exit(FAILED)
    except MemoryError:
        tell("error: there is not enough memory; try fewer threads, smaller pictures or a larger --min-size")
        sys.exit(FAILED)
    finally:
        signal.signal(signal.SIGTERM, on_sigterm)


def _epilog(name: str) -> str | None:
    """Listing the methods imports them all, so it waits until this command's help is asked for."""
    if sys.argv[1:2] != [name] or {"--help", "-h"}.isdisjoint(sys.argv):
        return None
    from haarvest._cli.epilogs import EPILOGS

    return EPILOGS[name]() if name in EPILOGS else None


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"haarvest {__version__}")
        raise typer.Exit


def _about(_: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version.")) -> None:
    """Train fast object detectors from a few pictures, and run them.

    New here? Run: haarvest demo FOLDER
    """
