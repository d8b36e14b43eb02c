"""`haarvest train`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from haarvest._detection.detector import Detector
from haarvest._training.train import METHODS, train
from haarvest.cli.arguments import Data, Images, Threads, check_output, parse_setting
from haarvest.errors import OutputError
from haarvest.terminal import in_columns, tell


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
    seed: Annotated[int, typer.Option(help="The same data and seed give the same model.")] = 0,
    threads: Threads = None,
) -> None:
    """Train a detector from labelled pictures. Ctrl-C keeps the model so far."""
    check_output(out)
    given = dict(map(parse_setting, settings or []))
    detector = train(data, images, classes or None, negatives, method, seed, threads, **given)
    tell(in_columns(detector.facts()))
    _save(detector, out)
    tell(f"Saved {out}.")


def _save(detector: Detector, out: Path) -> None:
    """A full disk does not cost the training."""
    try:
        detector.save(out)
    except OutputError as error:
        try:
            detector.save(spare := Path(tempfile.mkdtemp(prefix="haarvest-"), "model.hv"))
        except (OSError, OutputError):
            raise error from None
        raise OutputError(f"{error}. The model is in {spare} instead") from error
