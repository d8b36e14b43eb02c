"""Arguments that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from haarvest._detection.loading import BUNDLED
from haarvest._util.files import OutputFile, check_writable
from haarvest.errors import SettingError

MODEL_HELP = f"A model file, an OpenCV cascade file, or a bundled model: {', '.join(BUNDLED)}."

Model = Annotated[str, typer.Argument(help=MODEL_HELP)]
Data = Annotated[Path, typer.Argument(help="Labelled pictures: a folder, zip or label file.")]
Images = Annotated[Path | None, typer.Option(help="Where the pictures are, if not beside the labels.")]
Threads = Annotated[int | None, typer.Option(help="How many threads to use. By default, one for each core.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that haarvest did not write, or that were edited.")]

_OWN_OPTIONS = {"data", "images", "classes", "negatives", "method", "seed", "threads", "progress", "order"}


def parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or name in _OWN_OPTIONS:
        raise SettingError(f"--set takes one of the method's settings and its value, such as rounds=200, not {text!r}")
    return name.replace("-", "_"), parse_value(value)


def parse_value(text: str) -> Any:
    """Return a number, true, false, or several with commas between; or else the text itself."""
    try:
        return json.loads(f"[{text.strip('()[]')}]" if "," in text else text.lower())
    except ValueError:
        return text


def parse_angles(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise SettingError(f"--angles must be degrees with commas between, such as -30,0,30, not {text!r}") from None


def report_file(path: Path | None, force: bool) -> OutputFile | None:
    if path is None:
        return None
    check_named_output("--report", path, "an HTML page", ".html", ".htm")
    return OutputFile(path, "report", force)


def check_named_output(option: str, out: Path, what: str, *suffixes: str) -> None:
    if out.suffix.lower() not in suffixes:
        raise SettingError(f"{option} writes {what}, so its name must end in {suffixes[0]}, unlike {out}")
    check_writable(out)
