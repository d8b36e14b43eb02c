"""`haarvest export`."""

from pathlib import Path
from typing import Annotated

import typer

from haarvest import load
from haarvest._cli.arguments import Force, check_named_output
from haarvest._methods.viola_jones.export import to_xml
from haarvest._methods.viola_jones.model import ViolaJonesDetector
from haarvest._util.files import OutputFile
from haarvest._util.terminal import tell
from haarvest.errors import SettingError


def command(
    model: Annotated[str, typer.Argument(help="A model file of the method viola-jones.")],
    out: Annotated[Path, typer.Option(help="The cascade file to write, such as cascade.xml.")],
    class_name: Annotated[str | None, typer.Option("--class", help="The class, if the model has several.")] = None,
    force: Force = False,
) -> None:
    """Write a viola-jones model as a cascade file for OpenCV."""
    check_named_output("--out", out, "a cascade file", ".xml")
    output = OutputFile(out, "cascade file", force)
    detector = load(model)
    if detector.kind == "cascade":
        raise SettingError(f"cannot export {model}: it came from a cascade file, which OpenCV loads as it is")
    if not isinstance(detector, ViolaJonesDetector):
        raise SettingError(
            f"cannot export {model}: its method is {detector.method}, and only viola-jones models fit OpenCV's "
            "cascades, which hold stages of single features on grey pixels. Train with --method viola-jones"
        )
    if class_name is None and len(detector.classes) == 1:
        class_name = detector.classes[0]
    if class_name not in detector.classes:
        raise SettingError(f"a cascade file holds one class, so --class must be one of: {', '.join(detector.classes)}")
    class_id = detector.classes.index(class_name)
    output.write(to_xml(detector.arrays_of(class_id)))
    tell(f"Saved {out}. For the same boxes in OpenCV, call {detector.opencv_call(class_id)}.")
