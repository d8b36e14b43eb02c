"""`haarvest studio`."""

from pathlib import Path
from typing import Annotated

import typer

from haarvest._util.extras import needing


def command(
    folder: Annotated[Path, typer.Argument(help="The pictures. Labels and models are saved here too.")] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in the default browser.")] = True,
) -> None:
    """Label pictures, train a detector and test it, in the browser."""
    with needing("studio", "the studio"):
        from haarvest._studio.server import serve
    serve(folder, port, browser)
