"""`haarvest detect`."""

import gc
import os
import threading
import warnings
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from haarvest import load
from haarvest._batch.job import Job
from haarvest._batch.running import checked_options, run
from haarvest._batch.sources.discovery import inputs_of, is_url
from haarvest._cli import FAILED
from haarvest._cli.arguments import Force, Threads
from haarvest._cli.outputs.destinations import Destinations, format_of
from haarvest._cli.outputs.tables import StreamOutputs, tables_for
from haarvest._cli.source_list import SourceList
from haarvest._util.progress import ProgressBar
from haarvest._util.threads import thread_count
from haarvest.errors import SettingError

if TYPE_CHECKING:
    from haarvest._cli.outputs.file_outputs import FileOutputs

_STANDARD_INPUT = 0


def command(
    sources: Annotated[
        list[str], typer.Argument(help="Pictures, videos, folders, globs, archives, URLs, or - to read a list of them.")
    ],
    models: Annotated[
        list[str] | None, typer.Option("--model", help="A model file or bundled model; repeatable. By default, face.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .csv, .jsonl or .json (COCO) file, or a folder (YOLO).")] = None,
    form: Annotated[
        str | None, typer.Option("--format", help="csv, jsonl, coco or yolo, whatever --out ends in.")
    ] = None,
    coco_ids: Annotated[Path | None, typer.Option(help="COCO annotations whose ids the results use.")] = None,
    counts: Annotated[Path | None, typer.Option(help="A CSV file with a row for every picture or frame.")] = None,
    draw: Annotated[Path | None, typer.Option(help="A folder for copies with the boxes drawn.")] = None,
    crops: Annotated[Path | None, typer.Option(help="A folder for the pixels of each box.")] = None,
    threshold: Annotated[float | None, typer.Option(help="The lowest confidence to keep, from 0 to 1.")] = None,
    min_size: Annotated[float | None, typer.Option(help="The smallest object's shorter side, in pixels.")] = None,
    max_size: Annotated[float | None, typer.Option(help="The largest object's shorter side, in pixels.")] = None,
    angles: Annotated[str | None, typer.Option(help="Tilts to look for, in degrees, such as -30,0,30.")] = None,
    every: Annotated[int, typer.Option(help="Scan only every Nth frame of a video.")] = 1,
    threads: Threads = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler to run on.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish an interrupted run to the same --out.")] = False,
    force: Force = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")] = False,
) -> None:
    """Find objects in pictures and videos.

    For example: haarvest detect photos --out faces.csv --draw drawn
    """
    warnings.filterwarnings("ignore", module="PIL")  # Its notes on odd metadata and large pictures name no file.
    out = None if out == Path("-") else out
    # A shell leaves the ~ of --out=~/found.csv alone.
    out, counts, draw, crops = (path and Path(os.path.expanduser(path)) for path in (out, counts, draw, crops))  # noqa: PTH111
    places = Destinations(format_of(out, form), out, counts, draw, crops)
    if coco_ids and places.format != "coco":
        raise SettingError("--coco-ids is for COCO results; add --out results.json")
    if resume and not places.can_resume:
        raise SettingError("--resume needs the results in files; add --out")
    threads = thread_count(threads)
    models = list(dict.fromkeys(models or ["face"]))
    detectors = tuple(map(load, models))
    given = {"threshold": threshold, "min_size": min_size, "max_size": max_size, "angles": _degrees(angles)}
    options = {name: value for name, value in given.items() if value is not None}
    for detector in detectors:
        checked_options(detector, options, every)
    job = Job(detectors, options, every, bool(places.labels), bool(draw), bool(crops))

    bar = ProgressBar("pictures", wanted=not quiet and (out is not None or not os.isatty(1)))
    checks_list = bool(places.folders) or any(path.exists() for path in places.files)
    source_list = SourceList(sources, keep=checks_list or bar.is_shown)
    also_read: list[Any] = [*models, *([coco_ids] if coco_ids else []), *([_STANDARD_INPUT] * source_list.reads_input)]
    root = places.check(source_list if checks_list else source_list.named, also_read)
    failures = 0

    def report(message: str) -> None:
        nonlocal failures
        failures += 1
        bar.tell(f"error: {message}")

    def estimate() -> None:
        bar.total = source_list.estimate(every, places.image_folders)

    with ExitStack() as stack:
        client = stack.enter_context(closing(_connected(scheduler))) if scheduler else None
        tables = tables_for(places, job.classes, coco_ids)
        outputs: StreamOutputs | FileOutputs = StreamOutputs(tables, report)
        if places.journal or places.folders:
            from haarvest._cli.outputs import file_outputs

            outputs = stack.enter_context(file_outputs.FileOutputs(places, tables, report))
            settings = _settings(job, places, given | {"every": every}, coco_ids) if places.can_resume else {}
            outputs.open(job.classes, settings, root, resume, force, threads)
            # A list may hold millions of URLs, too many to try ahead.
            listed = (name for name in source_list if not is_url(name)) if checks_list else ()
            outputs.check_sources(chain(source_list.named, listed))
        stack.enter_context(bar).done = outputs.results
        if bar.is_shown:
            threading.Thread(target=estimate, daemon=True).start()
        inputs = outputs.remaining(inputs_of(source_list, places.image_folders))
        for item, outcome in stack.enter_context(closing(run(job, inputs, threads, client))):
            outputs.add(item, outcome)
            bar.advance()
        outputs.finish()
    if failures:
        raise typer.Exit(FAILED)


def _connected(scheduler: str) -> Any:
    # Dask's modules live until the end, so looking through them for garbage, now or at exit, is a waste.
    gc.disable()
    try:
        from haarvest._batch.executors.cluster import connect
    finally:
        gc.freeze()
        gc.enable()
    return connect(scheduler)


def _degrees(angles: str | None) -> tuple[float, ...] | None:
    try:
        return None if angles is None else tuple(map(float, angles.replace(",", " ").split()))
    except ValueError:
        raise SettingError(f"--angles must be degrees with commas between, such as -30,0,30, not {angles!r}") from None


def _settings(job: Job, places: Destinations, options: dict[str, Any], coco_ids: Path | None) -> dict[str, Any]:
    """Return all that a resumed run must share with the earlier one."""
    paths = {"counts": places.counts, "draw": places.draw, "crops": places.crops, "coco_ids": coco_ids}
    flags = (
        options | {"format": places.format} | {name: path and os.path.realpath(path) for name, path in paths.items()}
    )
    return {
        "the model": " and ".join(detector._digest() for detector in job.detectors),
        **{f"--{name.replace('_', '-')}": value for name, value in flags.items()},
    }
