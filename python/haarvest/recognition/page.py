"""A recognition report as one HTML page, in the style of the detection report."""

from collections.abc import Iterator
from html import escape

import numpy as np
from PIL import Image

from haarvest.charts import PALETTE, Axis, Line, chart
from haarvest.markup import document, embedded, section
from haarvest.markup import format_figure as shown
from haarvest.recognition.gallery import HEIGHT, WIDTH, Floats
from haarvest.recognition.report import RecognitionReport

_RANKS_SHOWN, _MISTAKES_SHOWN = 20, 24
_GAP, _ZOOM = 2, 2


def page(report: RecognitionReport) -> str:
    model = report.model
    heading, note, rows = model.learned().space.illustration(model.gallery)
    return document(
        f"Recognition by {model.method}",
        f"{report.probes} probes and {report.strangers} of strangers, "
        f"against {model.gallery.pictures} pictures of {len(model.names)} people",
        f'<div class="tiles">{_tiles(report)}</div><div class="charts">{"".join(_curves(report))}</div>'
        f"{section(heading, note, embedded(_sheet(rows), 'png', heading))}{_mistakes(report)}",
    )


def _tiles(report: RecognitionReport) -> str:
    at = f"at threshold {report.threshold:.3g}"
    tiles = (
        ("Rank-1", report.rank1, "the nearest name is right"),
        ("Equal error rate", report.equal_error_rate, "of claims to be someone"),
        ("Named rightly", report.known_named, at),
        ("Strangers named", report.strangers_named, at),
    )
    return "".join(f'<div class="tile"><p>{a}</p><b>{shown(value)}</b><p>{b}</p></div>' for a, value, b in tiles)


def _curves(report: RecognitionReport) -> Iterator[str]:
    cmc = report.cmc[:_RANKS_SHOWN]
    line = Line("CMC", np.arange(len(cmc)) + 1, cmc, PALETTE[0], [(1, report.rank1)])
    note = "How often the right person is among the nearest few."
    yield section("CMC: hit rate against rank", note, chart([line], Axis("rank", max(len(cmc), 5)), Axis("hit rate")))

    roc, false, error = report.roc, 1000 * report.false_accepts, report.equal_error_rate
    chosen = roc.at(report.threshold)
    lines = [
        Line("chosen threshold", false, roc.recall, PALETTE[0], [(false[chosen], roc.recall[chosen])]),
        Line(f"equal error rate {shown(error)}", [], [], PALETTE[1], [(1000 * error, 1 - error)]),
    ]
    axes = Axis("false claims accepted, per 1000", 1000, counts=True), Axis("true claims accepted")
    yield section("ROC", "Each picture claims to be each person in the gallery.", chart(lines, *axes))

    rates, space = report.by_components(), report.model.learned().space
    line = Line("rank-1", list(rates), list(rates.values()), PALETTE[2], [(space.size, report.rank1)])
    axes = Axis(space.unit_name, max(space.size, 5)), Axis("rank-1")
    yield section(f"Hit rate against {space.unit_name}", "The dot marks the number in use.", chart([line], *axes))


def _sheet(rows: list[list[Floats]]) -> Image.Image:
    """The pictures in a grid, each with its contrast stretched."""
    rows = [row for row in rows if row]
    sheet = Image.new("LA", (max(map(len, rows)) * (WIDTH + _GAP), len(rows) * (HEIGHT + _GAP)))
    for y, row in enumerate(rows):
        for x, values in enumerate(row):
            grey = 255 * (values - values.min()) / max(float(np.ptp(values)), 1e-9)
            sheet.paste(Image.fromarray(grey.astype(np.uint8)), (x * (WIDTH + _GAP), y * (HEIGHT + _GAP)))
    return sheet.resize((sheet.width * _ZOOM, sheet.height * _ZOOM))


def _mistakes(report: RecognitionReport) -> str:
    figures = [
        f"<figure>{embedded(Image.fromarray(report.patches[place]), 'png', str(own))}"
        f"<figcaption><b>{escape(str(own))}</b><br>taken for {escape(str(other))}</figcaption></figure>"
        for place, own, other in report.confusions[:_MISTAKES_SHOWN]
    ]
    note = f"{len(figures)} of {len(report.confusions)}, as the recogniser saw them." if figures else "There are none."
    return section("Wrong nearest names", note, f'<div class="gallery">{"".join(figures)}</div>')
