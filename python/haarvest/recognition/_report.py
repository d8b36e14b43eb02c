"""A recognition report as one HTML page, in the style of the detection report."""

from collections.abc import Iterator
from html import escape

import numpy as np
from PIL import Image

from haarvest._report.charts import PALETTE, Axis, Line, chart
from haarvest._report.markup import document, embedded, format_figure, section
from haarvest._util.files import FilePath, signed, write_atomically
from haarvest.recognition._gallery import HEIGHT, WIDTH, Floats
from haarvest.recognition._metrics import Metrics

_RANKS_SHOWN, _MISTAKES_SHOWN = 20, 24
_GAP, _ZOOM = 2, 2


class RecognitionReport(Metrics):
    """How well a recogniser did on labelled pictures. Figures that cannot be known from them are NaN.

    Attributes:
        probes: The number of pictures of people in the gallery.
        strangers: The number of pictures of other people.
        cmc: The share of probes whose person is the nearest, is among the two nearest, and so on.
        threshold: The confidence that a name needed.
        known_named: The share of probes that got the right name.
        strangers_named: The share of strangers' pictures that got a name.
        roc: The curve over every claim that a picture shows one of the gallery's people.
        confusions: For each probe whose nearest name is wrong, its place among the probes, its own name and that name.
    """

    def to_html(self) -> str:
        """Return the whole report as one page, which needs no other file and names none."""
        model = self.model
        heading, note, rows = model.learned().embedding.illustration(model.gallery)
        return document(
            f"Recognition by {model.method}",
            f"{self.probes} probes and {self.strangers} of strangers, "
            f"against {model.gallery.images} pictures of {len(model.names)} people",
            f'<div class="tiles">{_tiles(self)}</div><div class="charts">{"".join(_curves(self))}</div>'
            f"{section(heading, note, embedded(_mosaic(rows), 'png', heading))}{_mistakes(self)}",
        )

    def save(self, path: FilePath) -> None:
        """Write the report as an HTML page.

        Args:
            path: The file to write or replace.

        Raises:
            OutputError: The file cannot be written.
        """
        write_atomically(path, signed(self.to_html().encode(), "report"))


def _tiles(report: Metrics) -> str:
    at = f"at threshold {report.threshold:.3g}"
    tiles = (
        ("Rank-1", report.rank1, "the nearest name is right"),
        ("Equal error rate", report.equal_error_rate, "of claims to be someone"),
        ("Named rightly", report.known_named, at),
        ("Strangers named", report.strangers_named, at),
    )
    return "".join(
        f'<div class="tile"><p>{a}</p><b>{format_figure(value)}</b><p>{b}</p></div>' for a, value, b in tiles
    )


def _curves(report: Metrics) -> Iterator[str]:
    cmc = report.cmc[:_RANKS_SHOWN]
    line = Line("CMC", np.arange(len(cmc)) + 1, cmc, PALETTE[0], [(1, report.rank1)])
    note = "How often the right person is among the nearest few."
    yield section("CMC: hit rate against rank", note, chart([line], Axis("rank", max(len(cmc), 5)), Axis("hit rate")))

    roc, false, error = report.roc, 1000 * report.false_accepts, report.equal_error_rate
    chosen = roc.at(report.threshold)
    lines = [
        Line("chosen threshold", false, roc.recall, PALETTE[0], [(false[chosen], roc.recall[chosen])]),
        Line(f"equal error rate {format_figure(error)}", [], [], PALETTE[1], [(1000 * error, 1 - error)]),
    ]
    axes = Axis("false claims accepted, per 1000", 1000, counts=True), Axis("true claims accepted")
    yield section("ROC", "Each picture claims to be each person in the gallery.", chart(lines, *axes))

    rates, embedding = report.by_components(), report.model.learned().embedding
    line = Line("rank-1", list(rates), list(rates.values()), PALETTE[2], [(embedding.size, report.rank1)])
    axes = Axis(embedding.unit_name, max(embedding.size, 5)), Axis("rank-1")
    yield section(f"Hit rate against {embedding.unit_name}", "The dot marks the number in use.", chart([line], *axes))


def _mosaic(rows: list[list[Floats]]) -> Image.Image:
    """Lay the images out in a grid, each with its contrast stretched."""
    rows = [row for row in rows if row]
    mosaic = Image.new("LA", (max(map(len, rows)) * (WIDTH + _GAP), len(rows) * (HEIGHT + _GAP)))
    for y, row in enumerate(rows):
        for x, values in enumerate(row):
            grey = 255 * (values - values.min()) / max(float(np.ptp(values)), 1e-9)
            mosaic.paste(Image.fromarray(grey.astype(np.uint8)), (x * (WIDTH + _GAP), y * (HEIGHT + _GAP)))
    return mosaic.resize((mosaic.width * _ZOOM, mosaic.height * _ZOOM))


def _mistakes(report: Metrics) -> str:
    figures = [
        f"<figure>{embedded(Image.fromarray(report.patches[place]), 'png', str(own))}"
        f"<figcaption><b>{escape(str(own))}</b><br>taken for {escape(str(other))}</figcaption></figure>"
        for place, own, other in report.confusions[:_MISTAKES_SHOWN]
    ]
    note = f"{len(figures)} of {len(report.confusions)}, as the recogniser saw them." if figures else "There are none."
    return section("Wrong nearest names", note, f'<div class="gallery">{"".join(figures)}</div>')
