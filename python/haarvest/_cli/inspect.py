"""`haarvest inspect`."""

import io
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from haarvest import load
from haarvest._cli.arguments import MODEL_HELP, Force, Images, check_named_output
from haarvest._detection.container import MAGIC
from haarvest._detection.loading import BUNDLED
from haarvest._util.files import OutputFile
from haarvest._util.terminal import in_columns, printable, tell
from haarvest.errors import SettingError

_HEAD_BYTES = 1 << 16  # OpenCV's cascades start with a long licence.


def command(
    target: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|DATA",
            help=f"{MODEL_HELP} Or labelled pictures: a folder, zip or label file.",
        ),
    ],
    draw: Annotated[
        Path | None,
        typer.Option("--draw", "--out", help="Draw what a model looks at, or the pictures' boxes, to this PNG file."),
    ] = None,
    images: Images = None,
    force: Force = False,
) -> None:
    """Describe a model or labelled pictures, and draw them."""
    is_model = _is_model(target)
    if is_model and images:
        raise SettingError(f"--images is for labelled pictures, but {target} is taken as a model")
    if draw:
        check_named_output("--draw", draw, "a PNG file", ".png")
    output = OutputFile(draw, "feature sheet" if is_model else "contact sheet", force) if draw else None
    sheet = _inspect_model(target, bool(draw)) if is_model else _inspect_data(target, images, bool(draw))
    if output and sheet:
        sheet.save(content := io.BytesIO(), "PNG")
        output.write(content.getvalue())
        tell(f"Saved {draw}.")


def _is_model(target: str) -> bool:
    path = Path(target).expanduser()
    if target in BUNDLED or path.suffix.lower() == ".hv":
        return True
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except FileNotFoundError:
        return path.stem == target  # The loader's error lists the bundled models.
    except OSError, ValueError:
        return False
    return head.startswith(MAGIC) or b"<opencv_storage" in head


def _inspect_model(model: str, draws: bool) -> Image.Image | None:
    detector = load(model)
    print(printable(in_columns(detector.facts())))
    sheet = detector.draw_features()
    if draws and sheet is None:
        raise SettingError(f"a model of the method {detector.method} has no features to draw")
    if sheet and not draws:
        tell("Add --draw features.png to see what the model looks at.")
    return sheet


def _inspect_data(data: str, images: Path | None, draws: bool) -> Image.Image | None:
    # Describing a model must not pay for importing the label readers.
    from haarvest._cli.contact_sheet import contact_sheet
    from haarvest._cli.data_summary import read_splits, summarise

    splits, problems = read_splits(data, images)
    print(summarise(data, splits, problems))
    if not draws:
        tell("Add --draw sheet.png to see the boxes on the pictures.")
    return contact_sheet(splits) if draws else None
