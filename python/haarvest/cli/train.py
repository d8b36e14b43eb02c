"""`haarvest train`."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from haarvest.errors import OutputError, SettingError
from haarvest.terminal import tell
from haarvest.training.api import METHODS, train

_OWN_OPTIONS = {"data", "images", "classes", "negatives", "method", "seed", "threads", "progress", "order"}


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
    _check_output(out)
    given = dict(map(_parse_setting, settings or []))
    detector = train(data, images, classes or None, negatives, method, seed, threads, **given)
    detector.save(out)
    tell("\n".join([*(f"{name}: {fact}" for name, fact in detector.facts().items()), f"Saved {out}."]))


def _parse_setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or name in _OWN_OPTIONS:
        raise SettingError(f"--set takes one of the method's settings and its value, such as rounds=200, not {text!r}")
    try:
        return name.replace("-", "_"), json.loads(f"[{value.strip('()[]')}]" if "," in value else value.lower())
    except ValueError:
        return name.replace("-", "_"), value


def _check_output(out: Path) -> None:
    """Refuse now what would fail, or destroy the user's data, after the training."""
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if out.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise OutputError(
            f"cannot write {out}: {'it is a folder' if out.is_dir() else f'{folder} is not a writable folder'}"
        )
    if out.is_file() and out.suffix.lower() != ".hv" and out.stat().st_size:
        raise SettingError(f"{out} exists and may not be a model, so it is not overwritten; end --out in .hv")
