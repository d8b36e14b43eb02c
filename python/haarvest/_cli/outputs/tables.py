"""The command's tables, and the outputs of a run that writes no file."""

from collections.abc import Callable, Iterable
from pathlib import Path
from time import monotonic

import numpy as np

from haarvest._batch.job import Job, Outcome
from haarvest._batch.sources.inputs import Input
from haarvest._cli.outputs import formats
from haarvest._cli.outputs.destinations import Destinations
from haarvest._cli.outputs.tally import Drawing, Tally
from haarvest._cli.outputs.text_writer import TextWriter

_FLUSH_SECONDS = 0.25


def tables_for(places: Destinations, job: Job, tally: Tally, coco_ids: Path | None) -> list[TextWriter]:
    tables, classes = [], job.classes
    if places.format == "coco":
        tables.append(TextWriter(places.out, formats.Coco(classes, coco_ids), "COCO"))
    elif places.format == "csv":
        has_tilts = (
            "angles" in job.options and job.detectors[0](np.zeros((1, 1), np.uint8), **job.options).angle is not None
        )
        tables.append(TextWriter(places.out, formats.Csv(classes, bool(job.thresholds), has_tilts), "CSV"))
    elif places.format == "mot":
        tables.append(TextWriter(places.out, formats.Mot(), "MOTChallenge"))
    elif places.format == "jsonl":
        tables.append(TextWriter(places.out, formats.JsonLines(), "JSON Lines"))
    if places.counts:
        tables.append(TextWriter(places.counts, formats.Counts(classes, tally), "counts"))
    return tables


class StreamOutputs:
    """Streams need no journal and no lock, so such a run starts sooner."""

    def __init__(self, tables: list[TextWriter], report: Callable[[str], None]) -> None:
        """`report` is told of each failure."""
        self._tables, self._report, self._flush_at = tables, report, 0.0
        self.results = 0

    def remaining(self, inputs: Iterable[Input]) -> Iterable[Input]:
        return inputs

    def add(self, item: Input, outcome: Outcome, drawing: Drawing) -> None:
        self.results += 1
        if outcome.result.error:
            self._report(str(outcome.result.error))
        for table in self._tables:
            table.add(outcome.result, self.results)
        if monotonic() > self._flush_at:
            for table in self._tables:
                table.flush()
            self._flush_at = monotonic() + _FLUSH_SECONDS

    def finish(self) -> None:
        for table in self._tables:
            table.finish()
