import sys

import numpy as np
import pytest
from PIL import Image

from haarvest._cli import main

TABLE = "file,x1,y1,x2,y2,class,split\na.png,40,40,120,80,cat,train\nb.png,,,,,,train\nc.png,0,0,9,9,{},val\n"


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys, recwarn):
    monkeypatch.chdir(tmp_path)
    for name in "abc":
        Image.new("L", (160, 100)).save(f"{name}.png")

    def run(table, *arguments):
        (tmp_path / "boxes.csv").write_text(table)
        monkeypatch.setattr(sys, "argv", ["haarvest", "inspect", "boxes.csv", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, "".join(capsys.readouterr())

    return run


def test_the_summary_gives_what_was_read(inspect):
    code, text = inspect(TABLE.format("dog") + "a.png,x,0,9,9,cat,train")
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert code == 0
    expected = [
        "format CSV",
        "split train val",
        "pictures 2 1",
        "with no boxes 1 0",
        "cat 1 0",
        "dog 0 1",
        "problems 1",
    ]
    assert {*expected, "picture sizes 160×100"} <= set(lines)
    assert "boxes.csv, line 5: 'x' is not a number; the box is skipped" in lines


def test_a_class_name_cannot_control_the_terminal(inspect):
    _, text = inspect(TABLE.format("\x1b[2J[red]dog"))
    assert "\x1b" not in text and "\\x1b[2J[red]dog" in text


def test_the_sheet_shows_the_box_where_it_is(inspect, tmp_path):
    assert inspect("file,x1,y1,x2,y2,class\na.png,40,40,120,80,cat", "--draw", "sheet.png")[0] == 0
    pixels = np.asarray(Image.open("sheet.png")).astype(int)[-208:-8, 8:-8]  # The one tile is twice the image.
    rows, columns = np.nonzero(np.ptp(pixels, axis=2) > 100)
    assert (columns.min(), columns.max(), rows.max()) == (80, 239, 159)


def test_the_sheet_replaces_only_a_sheet(inspect, tmp_path):
    table, before = TABLE.format("dog"), (tmp_path / "b.png").read_bytes()
    assert [inspect(table, "--draw", "sheet.png")[0] for _ in range(2)] == [0, 0]
    code, text = inspect(table, "--draw", "b.png")
    assert code and "--force" in text and (tmp_path / "b.png").read_bytes() == before
    assert inspect(table, "--draw", "b.png", "--force")[0] == 0
