"""`haarvest blur`."""

import errno
import os
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from haarvest import load
from haarvest._batch.job import Outcome
from haarvest._batch.running import run
from haarvest._batch.sources.discovery import inputs_of
from haarvest._batch.sources.inputs import Input
from haarvest._cli import FAILED
from haarvest._cli.arguments import MODEL_HELP, Force, Threads, check_named_output, parse_angles
from haarvest._cli.blurring.folder import CopyFolder
from haarvest._cli.blurring.job import BlurJob
from haarvest._cli.blurring.search import HIDDEN, Search
from haarvest._cli.blurring.sheet import Sheet
from haarvest._cli.outputs.destinations import identities, writing
from haarvest._cli.source_list import SourceList
from haarvest._image.blurring import MARGIN, Style, checked_margin
from haarvest._image.encoding import encoded
from haarvest._util.files import OutputFile, is_signed, locked
from haarvest._util.progress import ProgressBar
from haarvest._util.terminal import tell
from haarvest._util.threads import thread_count
from haarvest._util.words import counted
from haarvest.errors import HaarvestError, SettingError, warn

_SHEET = "sheet of doubtful places"


def command(
    sources: Annotated[
        list[str], typer.Argument(help="Pictures, videos, folders, globs, archives, URLs, or - to read a list of them.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for the copies, which keep their names.")],
    models: Annotated[
        list[str] | None, typer.Option("--model", help=f"{MODEL_HELP} Repeatable. By default, face.")
    ] = None,
    style: Annotated[Style, typer.Option(help="fill leaves nothing at all, so it is safest for text.")] = "blur",
    sheet: Annotated[
        Path | None, typer.Option(help="A .png of the doubtful places in the copies, outside their folder.")
    ] = None,
    margin: Annotated[float, typer.Option(help="How far each edge moves out, as a share of the box's side.")] = MARGIN,
    threshold: Annotated[
        float | None, typer.Option(help="The lowest confidence to hide. By default, far below the model's own.")
    ] = None,
    min_size: Annotated[
        float | None, typer.Option(help="The smallest object's shorter side. By default, below the model's own.")
    ] = None,
    angles: Annotated[
        str | None, typer.Option(help="Tilts to search in full, such as -30,30. By default, a quick look all round.")
    ] = None,
    threads: Threads = None,
    force: Force = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Show no progress bar.")] = False,
) -> None:
    """Write copies of pictures and videos with faces hidden, and without GPS, thumbnails or other metadata.

    No detector finds every face, so look through the copies before you share them.

    For example: haarvest blur photos video.mp4 --out blurred --sheet check.png
    """
    warnings.filterwarnings("ignore", module="PIL")  # Its notes on odd metadata and large pictures name no file.
    threads, margin = thread_count(threads), checked_margin(style, margin)
    detectors = [load(model) for model in dict.fromkeys(models or ["face-wild"])]
    searches = tuple(Search(detector, threshold, min_size, parse_angles(angles)) for detector in detectors)
    job = BlurJob(searches, {}, style=style, margin=margin, sheet=Sheet(margin) if sheet else None)
    source_list = SourceList(sources, keep=True)
    folder = CopyFolder(Path(os.path.expanduser(out)), source_list, force)  # noqa: PTH111
    sheet = sheet and Path(os.path.expanduser(sheet))  # noqa: PTH111
    sheet_file = sheet and _sheet_file(sheet, folder, source_list, force)
    bar, tally = ProgressBar("pictures", wanted=not quiet), Counter[str]()

    def estimate() -> None:
        bar.total = source_list.estimate(1, [folder.real])

    with writing(folder.path):
        folder.path.mkdir(parents=True, exist_ok=True)
    inputs = (item for item in inputs_of(source_list, [folder.real]) if not _is_file(item, sheet))
    with locked(folder.path), bar, closing(run(job, inputs, threads)) as outcomes:
        if bar.is_shown:
            threading.Thread(target=estimate, daemon=True).start()
        for item, own in _by_input(outcomes):
            try:
                tally["hidden" if _write(item, own, job, folder, threads, bar) else "nothing"] += 1
            except HaarvestError as error:
                if getattr(error.__cause__, "errno", None) in (errno.ENOSPC, errno.EROFS):
                    raise
                tally["failed"] += 1
                bar.tell(f"error: {error}")
        if others := folder.others():
            files = counted(len(others), "file")
            warn(f"{folder.path} also holds {files} that this run did not write, such as {others[0]}")
    if sheet_file and job.sheet:
        sheet_file.write(encoded(job.sheet.image(), "png"))
    _summarise(tally, folder.path, f"{sheet} shows" if sheet else "--sheet check.png would show")
    if tally["failed"]:
        raise typer.Exit(FAILED)


def _sheet_file(path: Path, folder: CopyFolder, sources: SourceList, force: bool) -> OutputFile:
    check_named_output("--sheet", path, "a PNG picture", ".png")
    if folder.holds(path):
        raise SettingError(f"--sheet gathers what may have been missed, so it must lie outside {folder.path}")
    file = OutputFile(path, _SHEET, force)
    if path.exists() and not is_signed(path, _SHEET) and any(_is_file(item, path) for item in inputs_of(sources)):
        raise SettingError(f"{path} is an input, so it cannot be an output too")
    return file


def _is_file(item: Input, path: Path | None) -> bool:
    return bool(path and isinstance(item.content, str) and set(identities([item.content])) & set(identities([path])))


def _by_input(outcomes: Iterable[tuple[Input, Outcome]]) -> Iterator[tuple[Input, Iterator[Outcome]]]:
    """Group outcomes by the input itself, since one file may be named twice."""
    for (_, item), group in groupby(outcomes, lambda pair: (id(pair[0]), pair[0])):
        yield item, (outcome for _, outcome in group)


def _write(
    item: Input, outcomes: Iterator[Outcome], job: BlurJob, folder: CopyFolder, threads: int, bar: ProgressBar
) -> bool:
    """Write an input's copy, unless any part of it failed. Return whether anything in it is hidden."""
    results = []
    for outcome in outcomes:
        if outcome.result.error:
            raise outcome.result.error
        results.append(outcome.result)
        if outcome.drawn:
            with folder.draft(item) as draft:
                draft.write_bytes(outcome.drawn)
        # A video's frames are gone through twice, so each pass counts half of them.
        bar.advance(len(results) % 2)
    if item.is_video:
        from haarvest._cli.blurring.video import write_video

        write_video(item, results, job, folder, threads, lambda number: bar.advance(number % 2))
    return any((one.detections.class_id == HIDDEN).any() for one in results)


def _summarise(tally: Counter[str], out: Path, sheet: str) -> None:
    summary = f"Wrote {counted(tally['hidden'] + tally['nothing'], 'file')} to {out}."
    if tally["nothing"]:
        summary += f" Nothing was found to hide in {counted(tally['nothing'], 'file')}."
    if tally["failed"]:
        summary += f" Left out {counted(tally['failed'], 'input')} that failed."
    tell(summary)
    tell(f"No detector finds every face. Look through the copies before you share them; {sheet} the doubtful places.")
