"""A report as one HTML page, with no scripts and no links to other files."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from itertools import cycle
from typing import NamedTuple

import numpy as np

from haarvest._detection.history import read_history
from haarvest._detection.metrics import envelope
from haarvest._report.charts import PALETTE, Axis, Line, chart
from haarvest._report.markup import document, embedded, format_figure, section, table, without_folders
from haarvest._util.words import counted
from haarvest.evaluation._advice import advice
from haarvest.evaluation._figures import Measurement
from haarvest.evaluation._gallery import gallery
from haarvest.evaluation._summary import confusion_in_words, confusions, counts_in_words

_ITEMS_SHOWN = 200
_NAMES_IN_TITLE = 3
_BINS = 25
_MOST_IN_MATRIX, _MOST_PAIRS = 12, 20  # A matrix of more classes is too wide to read, so its worst pairs are listed.
_KINDS = {
    "miss": ("miss", "misses"),
    "false alarm": ("false alarm", "false alarms"),
    "wrong class": ("wrong class", "wrong classes"),
    "misplaced": ("misplaced box", "misplaced boxes"),
}
_THRESHOLD_NOTE = "Dots mark the threshold."


class Sweep(NamedTuple):
    setting: str
    table: list[list[str]]
    trials: Sequence[Measurement]


def page(report: Measurement, sweeps: Sequence[Sweep]) -> str:
    classes = list(report.per_class)
    subject = ", ".join(classes) if len(classes) <= _NAMES_IN_TITLE else f"{len(classes)} classes"
    title = escape(f"{subject} on {report.data_name}")
    unread = f" · {report.unread} more could not be read" if report.unread else ""
    images = counted(report.pictures, "crop" if report.crops else "picture")
    return document(
        title,
        f"{counted(report.objects, 'object')} in {images}{unread}",
        f'{_verdict(report)}{_mistakes(report)}<div class="tiles">{"".join(_tiles(report))}</div>{_table(report)}'
        f"{''.join([*_confusion(report), *_counting(report), *_sweeps(report, sweeps)])}"
        f'<div class="charts">{"".join([*_curves(report), *_training(report)])}</div>{"".join(_details(report))}',
    )


def _verdict(report: Measurement) -> str:
    steps = "".join(f"<li>{escape(step)}</li>" for step in advice(report))
    return f'<section class="verdict"><h2>{report.verdict}</h2><ul>{steps}</ul></section>'


def _mistakes(report: Measurement) -> str:
    if not report.mistakes:
        note = "There are none at this threshold." + " Here is some of what it found." * bool(report.samples)
        return section("Mistakes", note, gallery(report))
    kinds = Counter(one.kind for one in report.mistakes)
    listed = ", ".join(f"{count} {_KINDS[kind][count != 1]}" for kind, count in kinds.most_common())
    note = f"In all: {listed}."
    if kinds.keys() & {"wrong class", "misplaced"}:
        note += " A wrong class or a misplaced box counts as both a miss and a false alarm."
    if "false alarm" in kinds:
        note += " A false alarm on a real object is a gap in the labels."
    return section("Worst mistakes", note, gallery(report))


def _tiles(report: Measurement) -> Iterator[str]:
    if report.crops:
        tiles = [
            ("Accuracy", format_figure(report.accuracy), "of all crops"),
            ("ROC area", format_figure(report.roc_auc), "1 is perfect"),
        ]
    else:
        tiles = [
            ("Average precision", format_figure(report.ap), f"at IoU {report.iou:g}"),
            ("COCO AP", format_figure(report.coco_ap), "over IoU 0.5 to 0.95"),
        ]
    tiles += [
        ("Precision", format_figure(report.precision), counted(report.false_alarms, "false alarm")),
        ("Recall", format_figure(report.recall), f"{report.hits} of {report.objects} found"),
        (
            "Speed",
            f"{report.ms_per_picture:.{1 if report.ms_per_picture >= 1 else 2}f} ms",
            f"a {'crop' if report.crops else 'picture'}, with decoding",
        ),
    ]
    for name, value, note in tiles:
        yield f'<div class="tile"><p>{name}</p><b>{value}</b><p>{note}</p></div>'


def _table(report: Measurement) -> str:
    header, *rows = report.table()
    note = f"Precision, recall, F1 and false alarms are counted at threshold {report.threshold:.3g}."
    if report.best_f1 > 0:
        note += (
            f" The best F1 on this data is {format_figure(report.best_f1)}, at threshold {report.best_threshold:.3g}."
        )
    return section("By class", note, table(rows, header))


def _confusion(report: Measurement) -> Iterator[str]:
    names, title, note = list(report.per_class), "Confusion between classes", escape(confusion_in_words(report))
    if len(names) > _MOST_IN_MATRIX:
        rows = [[labelled, found, str(count)] for labelled, found, count in confusions(report)[:_MOST_PAIRS]]
        yield section(title, note, table(rows, ("labelled", "found as", "times")) if rows else "")
    elif len(names) > 1:
        lines = []
        for row, (name, counts) in enumerate(zip([*names, "no object"], report.confusion.tolist(), strict=True)):
            cells = "".join(_cell(count, sum(counts), row == column) for column, count in enumerate(counts))
            lines.append(f"<tr><td>{escape(name)}</td>{cells}</tr>")
        header = "".join(f"<th>{escape(name)}</th>" for name in ("labelled ↓ found as →", *names, "nothing"))
        yield section(title, note, f'<table class="matrix"><tr>{header}</tr>{"".join(lines)}</table>')


def _cell(count: int, total: int, is_right: bool) -> str:
    if not count:
        return "<td>·</td>"
    return f'<td class="{"right" if is_right else "wrong"}" style="--share:{count / total:.2f}">{count}</td>'


def _counting(report: Measurement) -> Iterator[str]:
    if report.crops:
        return
    rows = [
        [name, *map(str, one.counts.sum(axis=0)), f"{one.count_error:.2f}", f"{one.count_bias:+.2f}"]
        for name, one in report._rows()
    ]
    header = ("class", "labelled", "counted", "mean error a picture", "mean excess a picture")
    note = f"{counts_in_words(report)} A miss and a false alarm in one picture cancel out."
    yield section("Counting", note, table(rows, header))


def _curves(report: Measurement) -> Iterator[str]:
    precision_lines, roc_lines = [], []
    most = max(int(figures.curve.false_alarms[-1]) for figures in report.per_class.values())
    unit = max(most, 1) if report.crops else 1
    for (name, figures), colour in zip(report.per_class.items(), cycle(PALETTE)):
        curve = figures.curve
        if curve.objects:
            steps = np.repeat(curve.recall, 2)[1:], np.append(np.repeat(envelope(curve.precision)[1:], 2), 0)
            precision_lines.append(Line(name, *steps, colour, [(figures.recall, figures.precision)]))
            dot = figures.false_alarms / unit, figures.recall
            roc_lines.append(Line(name, curve.false_alarms / unit, curve.recall, colour, [dot]))
    yield section("Precision and recall", _THRESHOLD_NOTE, chart(precision_lines, Axis("recall"), Axis("precision")))
    alarms = Axis("false alarm rate") if report.crops else Axis("false alarms in the whole set", most, counts=True)
    yield section("ROC: recall against false alarms", _THRESHOLD_NOTE, chart(roc_lines, alarms, Axis("recall")))

    curve, edges = report.curve, np.linspace(0, 1, _BINS + 1)
    counts = [np.histogram(curve.threshold[1:], edges, weights=np.diff(n))[0] for n in (curve.hits, curve.false_alarms)]
    bars = [
        Line(name, np.repeat(edges, 2), np.pad(np.repeat(count, 2), 1), colour, filled=True)
        for name, count, colour in zip(("objects", "background"), counts, (PALETTE[2], PALETTE[3]), strict=True)
    ]
    unseen = curve.objects - int(curve.hits[-1])
    note = "The dashed line is the threshold." + (f" Objects with no score at all: {unseen}." if unseen else "")
    count_axis = Axis("count", float(np.max(counts)), counts=True)
    yield section("Score separation", note, chart(bars, Axis("confidence"), count_axis, report.threshold))

    lines = [
        Line(name, curve.threshold[1:], values[1:], colour)
        for name, values, colour in zip(
            ("precision", "recall", "F1"), (curve.precision, curve.recall, curve.f1), PALETTE, strict=False
        )
    ]
    note = "What each threshold would give on this data."
    yield section("Choosing a threshold", note, chart(lines, Axis("threshold"), Axis("value"), report.threshold))


def _sweeps(report: Measurement, sweeps: Sequence[Sweep]) -> Iterator[str]:
    for setting, (header, *rows), trials in sweeps:
        series = {
            name: [t.per_class[name].ap if name in t.per_class else math.nan for t in trials]
            for name in report.per_class
        }
        lines = [
            Line(name, range(len(trials)), values, colour, list(enumerate(values)))
            for (name, values), colour in zip(series.items(), cycle(PALETTE))
        ]
        plot = chart(lines, Axis(setting, labels=[row[0] for row in rows]), Axis("AP"))
        note = "The model was trained again with each value, and its other settings as they were."
        content = f'<div class="charts"><div>{plot}</div><div>{table(rows, header)}</div></div>'
        yield section(f"AP against {escape(setting)}", note, content)


def _training(report: Measurement) -> Iterator[str]:
    history = read_history(report.detector.info)
    colours = dict(zip(dict.fromkeys([*report.per_class, *history]), cycle(PALETTE)))
    for key, title, note in (
        ("error", "Training error", "After each round. It can jump when harder background is mined."),
        ("fitness", "Fitness", "Of the feature that each round chose."),
    ):
        series = {name: values for name, record in history.items() if (values := getattr(record, key))}
        if series:
            lines = [Line(name, range(1, len(values) + 1), values, colours[name]) for name, values in series.items()]
            rounds, high = max(map(len, series.values())), max(map(max, series.values()))
            yield section(title, note, chart(lines, Axis("round", max(rounds, 5)), Axis(key, max(high, 1e-6))))


def _diagnostics(report: Measurement) -> Iterator[str]:
    history = read_history(report.detector.info)
    rows = [
        [name, format_figure(report.per_class[name].ap), *record.estimate]
        for name, record in history.items()
        if record.estimate and name in report.per_class
    ]
    if rows:
        header = ("class", "AP here", "estimated AP", "held-out pictures", "held-out objects")
        note = "From pictures that training held out. A far lower AP here means that this data is unlike those."
        yield section("Training's own estimate", note, table(rows, header))
    if places := [f"{name}: {place}" for name, record in history.items() for place in record.suspected_unlabelled]:
        yield _listing(
            "Unboxed objects in the training pictures?",
            "These places look like objects, so check their labels. ",
            places,
        )


def _listing(title: str, note: str, items: Sequence[str]) -> str:
    count = f"The first {_ITEMS_SHOWN} of {len(items)}." if len(items) > _ITEMS_SHOWN else f"{len(items)} in all."
    entries = "".join(f"<li>{escape(without_folders(item))}</li>" for item in items[:_ITEMS_SHOWN])
    return section(title, note + count, f"<ul>{entries}</ul>")


def _details(report: Measurement) -> Iterator[str]:
    if features := report.detector.draw_features():
        yield section("Features", "What the model looks at.", embedded(features, "png", "the model's features"))
    facts = "".join(f"<dt>{escape(name)}</dt><dd>{escape(fact)}</dd>" for name, fact in report.detector.facts().items())
    yield section("Model", "", f"<dl>{facts}</dl>")
    yield from _diagnostics(report)
    if report.problems:
        yield _listing("Problems with the data", "", report.problems)
