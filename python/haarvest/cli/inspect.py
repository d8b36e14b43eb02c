"""`haarvest inspect`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from haarvest import load
from haarvest.cli.arguments import Model, check_named_output
from haarvest.errors import SettingError
from haarvest.files import write_atomically
from haarvest.terminal import in_columns, printable, tell


def command(
    model: Model,
    draw: Annotated[Path | None, typer.Option("--draw", "--out", help="Draw the features to this PNG file.")] = None,
) -> None:
    """Describe a model, and draw what it looks at."""
    if draw:
        check_named_output("--draw", draw, "a PNG file", ".png")
    detector = load(model)
    print(printable(in_columns(detector.facts())))
    picture = detector.draw_features()
    if draw is None:
        if picture:
            tell("Add --draw features.png to see what the model looks at.")
        return
    if picture is None:
        raise SettingError(f"a model of the method {detector.method} has no features to draw")
    content = io.BytesIO()
    picture.save(content, "PNG")
    write_atomically(draw, content.getvalue())
    tell(f"Saved {draw}.")
