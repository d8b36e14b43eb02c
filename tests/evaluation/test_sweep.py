import json
import sys

import pytest

import haarvest as hv
from haarvest import cli
from haarvest.evaluation import sweep
from haarvest.training import api
from stand_ins import make_signs

pytestmark = pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    make_signs(folder := tmp_path_factory.mktemp("sweep"), None)
    return folder / "signs"


@pytest.fixture(scope="module")
def model(signs):
    return hv.train(signs, classes=["stop"], seed=3, rounds=8, generations=2)


def test_each_trial_is_the_model_that_training_gives_with_that_value(model, signs):
    report = sweep(model, signs, {"rounds": [4, 8]})
    fewer, same = report.sweeps["rounds"]
    assert same.report.detector.to_bytes() == model.to_bytes()
    assert fewer.report.detector.info["settings"] == model.info["settings"] | {"rounds": 4}
    assert (fewer.value, fewer.report.ap) == (4, hv.evaluate(fewer.report.detector, signs / "test").ap)
    assert "AP against rounds" in report.to_html()


def test_the_command_sweeps(model, signs, tmp_path, monkeypatch, capsys, recwarn):
    model.save(tmp_path / "stop.hv")
    words = [tmp_path / "stop.hv", signs / "test", "--train", signs / "train", "--sweep", "mirror=True, false"]
    monkeypatch.setattr(sys, "argv", ["haarvest", "evaluate", *map(str, words), "--json"])
    with pytest.raises(SystemExit, match="0"):
        cli.main()
    trials = json.loads(capsys.readouterr().out)["sweeps"]["mirror"]
    assert [(trial["value"], trial["objects"]) for trial in trials] == [(True, 8), (False, 8)]


@pytest.mark.parametrize(
    ("part", "settings", "message"),
    [
        ("", {"rounds": [8, -1]}, "rounds must be"),
        ("", {"rounds": [8], "cells": [3]}, "cells is not a setting"),
        ("", {"rounds": 8}, "list of values"),
        ("test", {"rounds": [8]}, "give --train"),
    ],
)
def test_what_cannot_work_is_refused_before_any_training(model, signs, monkeypatch, part, settings, message):
    monkeypatch.delattr(api, "train")
    with pytest.raises(hv.HaarvestError, match=message):
        sweep(model, signs / part, settings)
