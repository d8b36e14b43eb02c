"""`haarvest train`."""

from pathlib import Path
from typing import Annotated

import typer

from haarvest.cli.arguments import check_output, parse_setting
from haarvest.terminal import tell
from haarvest.training.api import METHODS, train


def command(
    data: Annotated[Path, typer.Argument(help="A folder, zip or label file.")],
    out: Annotated[Path, typer.Option(help="The model file to write, such as signs.hv.")],
    classes: Annotated[list[str] | None, typer.Option("--class", help="A class to train; all by default.")] = None,
    images: Annotated[Path | None, typer.Option(help="Where the pictures are, if not beside the labels.")] = None,
    negatives: Annotated[Path | None, typer.Option(help="A folder of pictures without the object.")] = None,
    method: Annotated[str, typer.Option(help=f"One of {', '.join(METHODS)}.")] = "evolve",
    settings: Annotated[list[str] | None, typer.Option("--set", help="A setting, such as population=200.")] = None,
    seed: Annotated[int, typer.Option(help="The same data and seed give the same model.")] = 0,
    threads: Annotated[int | None, typer.Option(help="Every core by default.")] = None,
) -> None:
    """Train a detector from labelled pictures. Ctrl-C keeps the model so far."""
    check_output(out)
    given = dict(map(parse_setting, settings or []))
    detector = train(data, images, classes or None, negatives, method, seed, threads, **given)
    detector.save(out)
    tell("\n".join([*(f"{name}: {fact}" for name, fact in detector.facts().items()), f"Saved {out}."]))
