import json
import shutil
import sys

import numpy as np
import pytest

import haarvest as hv
from haarvest import _cli as cli
from haarvest.evaluation import _sweep, sweep
from helpers.stand_ins import make_signs

pytestmark = pytest.mark.filterwarnings("ignore::haarvest.HaarvestWarning")


@pytest.fixture(scope="module")
def signs(tmp_path_factory):
    make_signs(folder := tmp_path_factory.mktemp("sweep"), None)
    return folder / "signs"


@pytest.fixture(scope="module")
def model(signs):
    return hv.train(signs, classes=["stop"], seed=3, rounds=8, generations=2, refine=False)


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
    monkeypatch.delattr("haarvest.evaluation._sweep.train_detector")
    with pytest.raises(hv.HaarvestError, match=message):
        sweep(model, signs / part, settings)


def test_a_sweep_spares_the_test_part(model, signs, tmp_path):
    for part, source in {"train": "train", "val": "test", "test": "test"}.items():
        shutil.copytree(signs / source, tmp_path / part)
    assert sweep(model, tmp_path, {"rounds": [2]}).sweeps["rounds"][0].report.split == "val"


def test_a_model_that_had_negatives_is_not_swept_without_them(signs):
    negatives = [np.random.default_rng(0).integers(256, size=(99, 99), dtype=np.uint8)]
    model = hv.train(signs, classes="stop", negatives=negatives, rounds=2, refine=False)
    with pytest.raises(hv.HaarvestError, match="give --negatives"):
        sweep(model, signs, {"rounds": [2]})
    [same] = sweep(model, signs, {"rounds": [2]}, negatives=negatives).sweeps["rounds"]
    assert same.report.detector.to_bytes() == model.to_bytes()


def test_ctrl_c_keeps_the_finished_trials_and_no_half_trained_one(model, signs, monkeypatch):
    def interrupt(one):
        if one.number == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(
        _sweep, "train_detector", lambda *data, **given: hv.train(*data, **given | {"progress": interrupt})
    )
    with pytest.warns(hv.HaarvestWarning, match="after 1 of 3 trials"):
        trials = sweep(model, signs, {"rounds": [2, 4, 1]}).sweeps["rounds"]
    assert [trial.value for trial in trials] == [2]
