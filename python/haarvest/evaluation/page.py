"""A report as one HTML page, with no scripts and no links to other files."""

from collections.abc import Iterator
from html import escape
from itertools import cycle
from pathlib import Path

import numpy as np

from haarvest._core import __version__
from haarvest.evaluation.gallery import embedded, gallery
from haarvest.evaluation.plots import PALETTE, Axis, Line, chart
from haarvest.evaluation.report import Report, shown
from haarvest.metrics import envelope

_PROBLEMS_SHOWN = 200
_NAMES_IN_TITLE = 3
_BINS = 25
_DOTS = "Dots mark the working point."


def page(report: Report) -> str:
    classes = list(report.per_class)
    subject = ", ".join(classes) if len(classes) <= _NAMES_IN_TITLE else f"{len(classes)} classes"
    title = escape(f"{subject} on {report.data_name}")
    unread = f" · {report.unread} more could not be read" if report.unread else ""
    style = Path(__file__).with_suffix(".css").read_text("utf-8")
    kind = "crops" if report.crops else "pictures"
    text = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{title} · haarvest</title><style>{style}</style></head>"
        f'<body><main><header><p class="brand">haarvest report</p><h1>{title}</h1>'
        f"<p>{report.objects} objects in {report.pictures} {kind}{unread}</p></header>"
        f'<div class="tiles">{"".join(_tiles(report))}</div>{_table(report)}'
        f'<div class="charts">{"".join([*_curves(report), *_training(report)])}</div>'
        f"{''.join(_details(report))}<p>Made by haarvest {__version__}</p></main></body></html>"
    )
    return text.encode(errors="replace").decode()  # File names may hold bytes that are not text.


def _section(title: str, note: str, content: str) -> str:
    return f"<section><h2>{title}</h2><p>{note}</p>{content}</section>"


def _tiles(report: Report) -> Iterator[str]:
    if report.crops:
        tiles = [
            ("Accuracy", shown(report.accuracy), "of all crops"),
            ("ROC area", shown(report.roc_auc), "1 is perfect"),
        ]
    else:
        tiles = [
            ("Average precision", shown(report.ap), f"at IoU {report.iou:g}"),
            ("COCO AP", shown(report.coco_ap), "over IoU 0.5 to 0.95"),
        ]
    tiles += [
        ("Precision", shown(report.precision), f"{report.false_alarms} false alarms"),
        ("Recall", shown(report.recall), f"{report.hits} of {report.objects} found"),
        ("Speed", f"{report.ms_per_picture:.3g} ms", f"a {'crop' if report.crops else 'picture'}, with decoding"),
    ]
    for name, value, note in tiles:
        yield f'<div class="tile"><p>{name}</p><b>{value}</b><p>{note}</p></div>'


def _table(report: Report) -> str:
    rows = "".join(
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" if place else f"<th>{cell}</th>" for cell in row) + "</tr>"
        for place, row in enumerate(report.table())
    )
    note = f"Precision, recall, F1 and false alarms are counted at the working point, threshold {report.threshold:.3g}."
    if report.best_f1 > 0:
        note += f" The best F1 on this data is {shown(report.best_f1)}, at threshold {report.best_threshold:.3g}."
    return _section("By class", note, f"<table>{rows}</table>")


def _curves(report: Report) -> Iterator[str]:
    precision_lines, roc_lines = [], []
    most = max(int(figures.curve.false_alarms[-1]) for figures in report.per_class.values())
    unit = max(most, 1) if report.crops else 1
    for (name, figures), colour in zip(report.per_class.items(), cycle(PALETTE)):
        curve = figures.curve
        if curve.objects:
            steps = np.repeat(curve.recall, 2)[1:], np.append(np.repeat(envelope(curve.precision)[1:], 2), 0)
            precision_lines.append(Line(name, *steps, colour, (figures.recall, figures.precision)))
            dot = figures.false_alarms / unit, figures.recall
            roc_lines.append(Line(name, curve.false_alarms / unit, curve.recall, colour, dot))
    yield _section("Precision and recall", _DOTS, chart(precision_lines, Axis("recall"), Axis("precision")))
    alarms = Axis("false alarm rate") if report.crops else Axis("false alarms in the whole set", most, counts=True)
    yield _section("ROC: recall against false alarms", _DOTS, chart(roc_lines, alarms, Axis("recall")))

    curve, edges = report.curve, np.linspace(0, 1, _BINS + 1)
    counts = [np.histogram(curve.threshold[1:], edges, weights=np.diff(n))[0] for n in (curve.hits, curve.false_alarms)]
    bars = [
        Line(name, np.repeat(edges, 2), np.pad(np.repeat(count, 2), 1), colour, filled=True)
        for name, count, colour in zip(("objects", "background"), counts, (PALETTE[2], PALETTE[3]), strict=True)
    ]
    unseen = curve.objects - int(curve.hits[-1])
    note = "The dashed line is the threshold." + (f" Objects with no score at all: {unseen}." if unseen else "")
    count_axis = Axis("count", float(np.max(counts)), counts=True)
    yield _section("Score separation", note, chart(bars, Axis("confidence"), count_axis, report.threshold))

    lines = [
        Line(name, curve.threshold[1:], values[1:], colour)
        for name, values, colour in zip(
            ("precision", "recall", "F1"), (curve.precision, curve.recall, curve.f1), PALETTE, strict=False
        )
    ]
    note = "What each threshold would give on this data."
    yield _section("Choosing a threshold", note, chart(lines, Axis("threshold"), Axis("value"), report.threshold))


def _training(report: Report) -> Iterator[str]:
    history = report.detector.info.get("training")
    colours = dict(zip(report.per_class, cycle(PALETTE)))
    for key, title, note in (
        ("error", "Training error", "After each round of boosting."),
        ("fitness", "Fitness", "Of the feature that each round chose."),
    ):
        lines = []
        for name, record in history.items() if isinstance(history, dict) else ():
            values = record.get(key) if isinstance(record, dict) else None
            if (
                isinstance(values, list)
                and values
                and all(isinstance(v, int | float) and abs(v) < 1e30 for v in values)
            ):
                lines.append(Line(name, np.arange(1, len(values) + 1), values, colours.get(name, PALETTE[0])))
        if lines:
            rounds, high = max(np.size(line.x) for line in lines), max(float(np.max(line.y)) for line in lines)
            yield _section(title, note, chart(lines, Axis("round", max(rounds, 5)), Axis(key, max(high, 1e-6))))


def _details(report: Report) -> Iterator[str]:
    green = "" if report.crops else " Labelled boxes are green."
    for title, mistakes, total, colour, note in (
        ("Worst misses", report.worst_misses, report.objects - report.hits, "#ffb300", "least confident first."),
        (
            "Worst false alarms",
            report.worst_false_alarms,
            report.false_alarms,
            "#ff3d71",
            f"most confident first.{green} A real object here is a gap in the labels.",
        ),
    ):
        summary = f"{len(mistakes)} of {total}, {note}" if mistakes else "There are none at the working point."
        yield _section(title, summary, gallery(mistakes, colour, report.crops))
    if features := report.detector.draw_features():
        yield _section("Features", "What the model looks at.", embedded(features, "png", "the model's features"))
    facts = "".join(f"<dt>{escape(name)}</dt><dd>{escape(fact)}</dd>" for name, fact in report.detector.facts().items())
    yield _section("Model", "", f"<dl>{facts}</dl>")
    if report.problems:
        items = "".join(f"<li>{escape(problem)}</li>" for problem in report.problems[:_PROBLEMS_SHOWN])
        count = f"{min(len(report.problems), _PROBLEMS_SHOWN)} of {len(report.problems)}."
        yield _section("Problems with the data", count, f"<ul>{items}</ul>")
