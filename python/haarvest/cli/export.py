"""`haarvest export`."""

from pathlib import Path
from typing import Annotated

import typer

from haarvest import load
from haarvest.errors import SettingError
from haarvest.files import write_atomically
from haarvest.models.cascade_xml import to_xml
from haarvest.terminal import tell


def command(
    model: Annotated[str, typer.Argument(help="A model file of the method viola-jones.")],
    out: Annotated[Path, typer.Option(help="The cascade file to write, such as cascade.xml.")],
) -> None:
    """Write a viola-jones model as a cascade file for OpenCV."""
    if out.suffix.lower() != ".xml":
        raise SettingError(f"--out is a cascade file, so its name must end in .xml, unlike {out}")
    detector = load(model)
    try:
        content = to_xml(detector)
    except SettingError as error:
        raise SettingError(f"cannot export {model}: {error}") from None
    write_atomically(out, content)
    tell(f"Saved {out}.")
