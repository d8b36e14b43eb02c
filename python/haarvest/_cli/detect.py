"""`haarvest detect`."""

import gc
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from haarvest import load
from haarvest._batch.job import Job
from haarvest._batch.running import checked_options, run, with_tracking
from haarvest._batch.sources.discovery import inputs_of, is_url
from haarvest._batch.sources.inputs import VIDEO_SUFFIXES, Live, suffix_of
from haarvest._batch.sources.live import live_input, live_name
from haarvest._cli import FAILED
from haarvest._cli.arguments import MODEL_HELP, Force, Threads, parse_angles
from haarvest._cli.outputs.destinations import Destinations, format_of
from haarvest._cli.outputs.formats import Mot
from haarvest._cli.outputs.tables import StreamOutputs, tables_for
from haarvest._cli.outputs.tally import Tally
from haarvest._cli.source_list import SourceList
from haarvest._util.progress import ProgressBar
from haarvest._util.threads import thread_count
from haarvest.errors import SettingError

if TYPE_CHECKING:
    from haarvest._cli.outputs.file_outputs import FileOutputs

_STANDARD_INPUT = 0


def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            help="Pictures, videos, folders, globs, archives, URLs, or - to read a list of them. "
            "Or one live source: a camera's number, such as 0, or an RTSP or MJPEG URL."
        ),
    ],
    models: Annotated[
        list[str] | None, typer.Option("--model", help=f"{MODEL_HELP} Repeatable. By default, face.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A .csv, .jsonl, .json (COCO) or .txt (MOTChallenge) file, or a folder (YOLO).")
    ] = None,
    form: Annotated[
        str | None, typer.Option("--format", help="csv, jsonl, coco, yolo or mot, whatever --out ends in.")
    ] = None,
    coco_ids: Annotated[Path | None, typer.Option(help="COCO annotations whose ids the results use.")] = None,
    counts: Annotated[Path | None, typer.Option(help="A CSV file with a row for every picture or frame.")] = None,
    draw: Annotated[Path | None, typer.Option(help="A folder for copies with the boxes drawn.")] = None,
    crops: Annotated[Path | None, typer.Option(help="A folder for the pixels of each box.")] = None,
    show: Annotated[bool, typer.Option("--show", help="Show the boxes in a window. Q closes it.")] = False,
    track: Annotated[bool, typer.Option("--track", help="Follow objects, and give each a tracker_id.")] = False,
    lines: Annotated[
        list[str] | None, typer.Option("--line", metavar="X1,Y1,X2,Y2", help="Count objects that cross it. Repeatable.")
    ] = None,
    zones: Annotated[
        list[str] | None, typer.Option("--zone", metavar="X,Y,X,Y,...", help="Count objects in it. Repeatable.")
    ] = None,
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
    """Find objects in pictures, videos and live cameras; track and count them.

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
    given: dict[str, Any] = {
        "threshold": threshold,
        "min_size": min_size,
        "max_size": max_size,
        "angles": parse_angles(angles),
    }
    options = {name: value for name, value in given.items() if value is not None}
    for detector in detectors:
        checked_options(detector, options, every)
    bar = ProgressBar("pictures", wanted=not quiet and (out is not None or not os.isatty(1)))
    tally = Tally(lines or (), zones or (), bar.tell)
    track = track or bool(lines) or places.format == "mot"
    if places.format == "mot" and len(sources) > 1 and any(suffix_of(name) in VIDEO_SUFFIXES for name in sources):
        raise SettingError(Mot.ONE_CLIP)
    if resume and live_name(sources[0]):
        raise SettingError("a live source cannot be resumed; leave out --resume, and give --out a new name")
    live = None if resume else live_input(sources)
    scheduler = None if live else scheduler
    job = _job(Job(detectors, options, every), places, tally, track, show, bool(live), bool(scheduler))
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
        stop = stack.enter_context(_stopping(live.content)) if live else _interrupt
        window = stack.enter_context(closing(_window(stop))) if show else None
        if live and window:
            live.content.while_waiting = window.attend
        tables = tables_for(places, job, tally, coco_ids)
        outputs: StreamOutputs | FileOutputs = StreamOutputs(tables, report)
        if places.journal or places.folders:
            from haarvest._cli.outputs import file_outputs

            outputs = stack.enter_context(file_outputs.FileOutputs(places, tables, report, track))
            given |= {"every": every, "track": track or None, "line": lines or None, "zone": zones or None}
            settings = _settings(job, places, given, coco_ids) if places.can_resume else {}
            outputs.open(job.classes, settings, root, resume, force, threads)
            # A list may hold millions of URLs, too many to try ahead.
            listed = (name for name in source_list if not is_url(name)) if checks_list else ()
            outputs.check_sources(() if live else chain(source_list.named, listed))
        stack.enter_context(bar).done = outputs.results
        if bar.is_shown and not live:
            threading.Thread(target=estimate, daemon=True).start()
        inputs = outputs.remaining([live] if live else inputs_of(source_list, places.image_folders))
        outcomes = run(job, next(iter(inputs)) if live else inputs, threads, client)
        for item, outcome in stack.enter_context(closing(outcomes)):
            if places.format == "mot" and outcome.clip and outcome.clip.number > 1:
                outputs.finish()
                raise SettingError(Mot.ONE_CLIP)
            tally.add(outcome)
            drawing = tally.drawing(outcome.result.detections, count=track or show)
            outputs.add(item, outcome, drawing)
            bar.advance()
            for table in tables if live else ():
                if not table.path:  # Whoever reads a live source's results wants each at once.
                    table.flush()
            if window:
                window.show(item, outcome, drawing)
        outputs.finish()
        tally.finish()
    if failures:
        raise typer.Exit(FAILED)


def _job(job: Job, places: Destinations, tally: Tally, track: bool, show: bool, is_live: bool, is_remote: bool) -> Job:
    """Say what the workers must send back. Tracks and counts are known only later, so their pictures come undrawn."""
    draws, crops = bool(places.draw), bool(places.crops)
    is_late = track or bool(tally)
    if is_remote and (show or (is_late and (draws or crops))):
        raise SettingError("a cluster sends back no pixels for --show, or for tracks and zones; leave out --scheduler")
    job = replace(
        job,
        wants_size=bool(places.labels or tally),
        wants_drawn=draws and not is_late,
        wants_crops=crops and not track,
        wants_frames=draws and not is_remote and (is_live or job.every == 1),
        wants_images=show or (draws and is_late) or (crops and track),
        wants_images_of_frames=show or (crops and track),
    )
    return with_tracking(job) if track else job


@contextmanager
def _stopping(live: Live) -> Iterator[Callable[[], None]]:
    """Ctrl-C is how a live source ends, so the outputs are finished. A second one interrupts that."""

    def stop(*_: Any) -> None:
        if live.is_stopped:
            _interrupt()
        live.is_stopped = True

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _interrupt() -> None:
    raise KeyboardInterrupt


def _window(on_close: Callable[[], None]) -> Any:
    from haarvest._cli.outputs.window import Window

    return Window(on_close)


def _connected(scheduler: str) -> Any:
    # Dask's modules live until the end, so looking through them for garbage, now or at exit, is a waste.
    gc.disable()
    try:
        from haarvest._batch.executors.cluster import connect
    finally:
        gc.freeze()
        gc.enable()
    return connect(scheduler)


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
