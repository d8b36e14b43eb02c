"""`haarvest train`."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from haarvest import load
from haarvest._cli.arguments import Data, Force, Images, Threads, parse_setting
from haarvest._detection.detector import Detector
from haarvest._methods import METHODS
from haarvest._training.train import train
from haarvest._training.trainer import EFFORTS
from haarvest._util.files import OutputFile
from haarvest._util.terminal import in_columns, tell
from haarvest.errors import ModelError, OutputError, SettingError

_SHOWN_FACTS = ("classes", "smallest object", "estimate for ")  # `haarvest inspect` has the rest.


def command(
    data: Data,
    out: Annotated[Path, typer.Option(help="The model file to write, such as signs.hv.")],
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="A class to train; repeatable. All by default.")
    ] = None,
    images: Images = None,
    negatives: Annotated[Path | None, typer.Option(help="A folder of pictures without the object.")] = None,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "evolve",
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="A setting of the method, such as population=200; repeatable.")
    ] = None,
    effort: Annotated[
        str, typer.Option(help=f"One of {', '.join(EFFORTS)}. More work gives a more accurate detector.")
    ] = "normal",
    partial: Annotated[
        bool, typer.Option("--partial", help="Only some of the objects in each picture are boxed; one is enough.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The same data and seed give the same model.")] = 0,
    threads: Threads = None,
    force: Force = False,
) -> None:
    """Train a detector from labelled pictures, or from one picture that is a cut-out of the object.

    Ctrl-C keeps the model so far.
    """
    output = OutputFile(out, "detector model", force, _is_model)
    given: dict[str, Any] = {"effort": effort, "partial": partial} | dict(map(parse_setting, settings or []))
    detector = train(
        data,
        images=images,
        classes=classes or None,
        negatives=negatives,
        method=method,
        seed=seed,
        threads=threads,
        **given,
    )
    tell(in_columns({key: fact for key, fact in detector.facts().items() if key.startswith(_SHOWN_FACTS)}))
    _save(detector, output)
    tell(f"Saved {out}.")
    tell(f"Try it with `haarvest detect PICTURE --model {out}`, or measure it with `haarvest evaluate {out} DATA`.")


def _is_model(path: Path) -> bool:
    """A model file has checksums of its own. A cascade file also loads, but haarvest did not train it."""
    try:
        return load(path).kind != "cascade"
    except ModelError:
        return False


def _save(detector: Detector, output: OutputFile) -> None:
    """A full disk, or a file that appeared meanwhile, does not cost the training."""
    try:
        output.write(detector.to_bytes())
        if Path(output.path).suffix.lower() == ".xml":
            tell(f"note: OpenCV cannot load {output.path}, a haarvest model; `haarvest export` writes a cascade file")
    except (OutputError, SettingError) as error:
        try:
            detector.save(spare := Path(tempfile.mkdtemp(prefix="haarvest-"), "model.hv"))
        except OSError, OutputError:
            raise error from None
        raise OutputError(f"{error}. The model is in {spare} instead") from error
