"""`haarvest evaluate`."""

import json
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from haarvest import load
from haarvest._cli import FAILED
from haarvest._cli.arguments import Data, Force, Images, Model, Threads, parse_value, report_file
from haarvest._util.terminal import printable, tell
from haarvest.errors import HaarvestWarning, SettingError


def command(
    model: Model,
    data: Data,
    report: Annotated[Path | None, typer.Option(help="Write the full report to this HTML file.")] = None,
    images: Images = None,
    classes: Annotated[list[str] | None, typer.Option("--class", help="Score only this class; repeatable.")] = None,
    split: Annotated[
        str | None, typer.Option(help="The part of the data: test, val or train. By default test, or val with --sweep.")
    ] = None,
    iou: Annotated[float, typer.Option(help="How much a found box must overlap a labelled one, from 0.05 to 1.")] = 0.5,
    unlabelled_is_background: Annotated[
        bool, typer.Option("--unlabelled-is-background", help="Count false alarms on pictures with no labels too.")
    ] = False,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest confidence to count, from 0 to 1. By default the model's own.")
    ] = None,
    min_size: Annotated[float | None, typer.Option(help="The smallest objects' shorter side, in pixels.")] = None,
    max_size: Annotated[float | None, typer.Option(help="The largest objects' shorter side, in pixels.")] = None,
    threads: Threads = None,
    sweeps: Annotated[
        list[str] | None,
        typer.Option(
            "--sweep",
            help="Train again with each value of a setting, as in rounds=16,64; repeatable.",
        ),
    ] = None,
    train: Annotated[Path | None, typer.Option(help="What --sweep trains on, if not the data's train part.")] = None,
    negatives: Annotated[Path | None, typer.Option(help="Pictures without the object, for --sweep.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    force: Force = False,
) -> None:
    """Measure a model on labelled pictures, and say what to do next."""
    from haarvest.evaluation import Report, evaluate, sweep

    if data.suffix.lower() == ".hv" and data.is_file():
        raise SettingError(f"give the model first and then the labelled pictures; {data} is a model")
    output = report_file(report, force)
    if (train or negatives) and not sweeps:
        raise SettingError("--train and --negatives are for a sweep; add one, such as --sweep rounds=16,64")
    measure: Callable[..., Report] = evaluate
    if sweeps:
        measure = partial(sweep, settings=_parse_sweeps(sweeps), train=train, negatives=negatives)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "problems with the data", HaarvestWarning)  # They are all listed below.
        result = measure(
            load(model),
            data,
            images=images,
            classes=classes or None,
            split=split or ("val" if sweeps else "test"),
            iou=iou,
            unlabelled_is_background=unlabelled_is_background,
            threshold=threshold,
            min_size=min_size,
            max_size=max_size,
            threads=threads,
        )
    for problem in result.problems:
        tell(f"note: {problem}")
    print(json.dumps(result.to_dict(), indent=2) if as_json else printable(str(result)))
    if output:
        output.write(result.to_html().encode())
        tell(f"Saved {report}. Open it in a browser.")
    elif result.mistakes and not as_json:
        tell("Add --report report.html to see the mistakes in their pictures.")
    if result.unread:
        raise typer.Exit(FAILED)


def _parse_sweeps(texts: list[str]) -> dict[str, list[Any]]:
    settings: dict[str, list[Any]] = {}
    for text in texts:
        name, _, listed = text.partition("=")
        if not (words := listed.replace(",", " ").split()):
            raise SettingError(f"--sweep takes a setting and its values, such as rounds=16,64, not {text!r}")
        settings.setdefault(name.strip().replace("-", "_"), []).extend(map(parse_value, words))
    return settings
