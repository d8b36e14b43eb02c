"""`haarvest inspect`."""

import io
from pathlib import Path
from typing import Annotated

import typer

from haarvest import load
from haarvest.errors import SettingError
from haarvest.files import write_atomically
from haarvest.terminal import printable, tell


def command(
    model: Annotated[str, typer.Argument(help="A model file, or the name of a bundled model.")],
    draw: Annotated[Path | None, typer.Option("--draw", "--out", help="Draw the features to this PNG file.")] = None,
) -> None:
    """Describe a model, and draw what it looks at."""
    detector = load(model)
    facts = detector.facts()
    for name, fact in facts.items():
        print(printable(f"{name:<{max(map(len, facts))}}  {fact}"))
    picture = detector.draw_features()
    if draw is None:
        if picture:
            tell("Add --draw features.png to see what the model looks at.")
        return
    if draw.suffix.lower() != ".png":
        raise SettingError(f"--draw writes a PNG file, so its name must end in .png, unlike {draw}")
    if picture is None:
        raise SettingError(f"a model of the method {detector.method} has no features to draw")
    content = io.BytesIO()
    picture.save(content, "PNG")
    write_atomically(draw, content.getvalue())
