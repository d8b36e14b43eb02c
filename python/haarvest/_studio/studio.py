"""What the page can ask for. Each public method answers one route of `server.py`."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from starlette.responses import Response

import haarvest as hv
from haarvest._detection.loading import BUNDLED, MAX_MODEL_BYTES, from_bytes, read_model_file
from haarvest._image.encoding import encoded
from haarvest._methods import METHODS
from haarvest._studio import models, previews
from haarvest._studio.adding import add_image
from haarvest._studio.crops import export_crops
from haarvest._studio.exporting import export_labels
from haarvest._studio.folder import Folder
from haarvest._studio.frames import grab_frames
from haarvest._studio.label import Label
from haarvest._studio.learner import Learner
from haarvest._studio.look_alikes import LookAlikes
from haarvest._studio.measuring import measure
from haarvest._studio.model_labelling import ModelLabelling
from haarvest._studio.models import Model
from haarvest._studio.notices import collecting, message_of
from haarvest._studio.requests import Arguments, box_from, class_name, given
from haarvest._studio.store import Store
from haarvest._studio.training import Training, settings_of
from haarvest._util.validation import number
from haarvest.errors import DataError, ModelError, SettingError

UPLOAD_LIMITS = {"picture": 128 << 20, "model": MAX_MODEL_BYTES, "video": 4 << 30}
_MOST_PROBLEMS, _ROUNDS_AT_ONCE = 100, 2000
_READ_ONLY = "this folder is read-only, so labels and models cannot be saved in it"
_REPORT_POLICY = "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"


class Studio:
    def __init__(self, path: Path) -> None:
        self._folder = Folder(path)
        self._store = Store(self._folder)
        self._learner = Learner(self._store)
        self._look_alikes = LookAlikes(self._store)
        self._labelling: ModelLabelling | None = None
        self._training: Training | None = None
        self._model: Model | None = None
        self._model_version = 0
        self._report = ""
        self._starting = threading.Lock()
        self._threads: list[threading.Thread] = []
        self._spawn(self._open_and_learn)

    def close(self) -> None:
        self._learner.close()
        self._look_alikes.cancel()
        self.stop_labelling({})
        self.stop({})
        for thread in self._threads:
            thread.join(2)

    def listing(self, _: Arguments) -> Any:
        folder = self._folder
        folder.scan()
        return {
            "name": folder.root.name,
            "pictures": [(folder.numbers[name], name) for name in folder.present],
            "videos": folder.videos(),
            "models": [*folder.models(), *BUNDLED],
            "methods": {name: method.summary for name, method in METHODS.items()},
            "limits": UPLOAD_LIMITS,
        }

    def state(self, arguments: Arguments) -> Any:
        """Return the state. The page polls it, and says what revision of the labels it has."""
        store, learner, numbers = self._store, self._learner, self._folder.numbers
        is_open, revision = store.is_open.is_set(), store.revision
        changed = {numbers[n]: store.labels.get(n) for n in store.changed_since(arguments["since"]) if n in numbers}
        outside = [f"{name} links outside the folder, so it is left out" for name in self._folder.links_outside]
        notes = [*store.conflicts[:_MOST_PROBLEMS], *store.problems[:_MOST_PROBLEMS], *outside[:_MOST_PROBLEMS]]
        labelling, training, model = self._labelling, self._training, self._model
        return {
            "open": is_open,
            "revision": revision,
            "changed": {n: one and _summary(one) for n, one in changed.items()},
            "classes": store.classes,
            "problems": notes if os.access(self._folder.root, os.W_OK) else [_READ_ONLY, *notes],
            "learner": {
                "version": learner.version,
                "ready": learner.detector is not None,
                "learning": learner.is_learning,
                "pictures": learner.images,
                "classes": learner.detector.classes if learner.detector else [],
                "error": learner.error,
                "leastSure": [numbers[name] for name in learner.least_sure()],
            },
            "labelling": labelling
            and {
                "number": labelling.number,
                "running": labelling.is_running,
                "done": labelling.done,
                "total": len(labelling.names),
                "message": labelling.message,
                "error": labelling.error,
            },
            "training": training
            and {
                "number": training.number,
                "stage": training.stage,
                "stopping": training.is_stopping,
                "stopped": training.was_stopped,
                "outdated": training.is_outdated,
                "evolves": training.evolves,
                "showsAccuracy": training.shows_accuracy,
                "rounds": len(training.rounds),
                "notices": training.notices,
                "measured": training.measured,
                "result": training.result,
                "error": training.error,
            },
            "model": model
            and {
                "version": self._model_version,
                "title": model.title,
                "threshold": model.detector.threshold,
                "classes": model.detector.classes,
                "facts": model.detector.facts(),
            },
        }

    def thumbnail(self, arguments: Arguments) -> Response:
        return self._jpeg(arguments, previews.THUMBNAIL_SIDE)

    def view(self, arguments: Arguments) -> Response:
        return self._jpeg(arguments, previews.VIEW_SIDE)

    def label(self, arguments: Arguments) -> Any:
        return _described(self._store.label(self._name(arguments)))

    def edit(self, arguments: Arguments) -> Any:
        put = [box_from(item) for item in given(arguments, "put", list, [])]
        remove = set(map(str, given(arguments, "remove", list, [])))
        finished = given(arguments, "finished", bool) if "finished" in arguments else None
        label = self._store.edit(self._name(arguments), put, remove, finished)
        self._learner.wake()
        return _described(label)

    def name_class(self, arguments: Arguments) -> Any:
        name = class_name(given(arguments, "name", str))
        self._store.name_class(name, given(arguments, "old", str, "") or None)
        self._learner.wake()
        return {"name": name}

    def delete_class(self, arguments: Arguments) -> Any:
        self._store.delete_class(given(arguments, "name", str))
        self._learner.wake()
        return {}

    def proposals(self, arguments: Arguments) -> Any:
        return models.listed(self._learner.propose(self._name(arguments)))

    def look_alikes(self, arguments: Arguments) -> Any:
        rejected = [box_from(item).xyxy for item in given(arguments, "rejected", list, [])]
        return models.listed(self._look_alikes.find(self._name(arguments), rejected))

    def label_by_model(self, arguments: Arguments) -> Any:
        """Accept the boxes of the model under test, or else the proposals, in the rest of the folder."""
        detector = self._tested().detector if given(arguments, "tested", bool, False) else self._learner.detector
        if detector is None:
            raise ModelError("nothing proposes boxes yet: box the objects in a picture and finish it")
        with self._starting:
            if self._labelling and self._labelling.is_running:
                raise SettingError("a model is labelling the folder already; stop it first")
            count = self._labelling.number if self._labelling else 0
            self._labelling = ModelLabelling(count + 1, self._store, _at_threshold(detector, arguments))
            self._spawn(self._labelling.run)
        return {}

    def stop_labelling(self, _: Arguments) -> Any:
        if self._labelling:
            self._labelling.is_stopped = True
        return {}

    def remove_model_labels(self, _: Arguments) -> Any:
        self._store.remove_model_labels()
        self._learner.wake()
        return {}

    def add_upload(self, arguments: Arguments) -> Any:
        return {"number": add_image(self._folder, arguments["file"], given(arguments, "name", str, "picture"))}

    def frames(self, arguments: Arguments) -> Any:
        """Grab frames from an uploaded video, or else from one in the folder."""
        name, seconds = given(arguments, "name", str), number("the gap", arguments["milliseconds"] / 1000, 0, 1e6)
        path = arguments.get("file")
        if not isinstance(path, Path):
            path = self._listed_path(name, self._folder.videos())
        message = grab_frames(self._folder, path, name, seconds)
        self._learner.wake()
        return {"message": message}

    def crops(self, arguments: Arguments) -> Any:
        return {"message": export_crops(self._store, given(arguments, "name", str))}

    def export(self, arguments: Arguments) -> Any:
        return {"message": export_labels(self._store, arguments["kind"])}

    def settings(self, arguments: Arguments) -> Any:
        return settings_of(arguments["method"])

    def train(self, arguments: Arguments) -> Any:
        method, settings = given(arguments, "method", str, "evolve"), given(arguments, "settings", dict, {})
        with self._starting:
            if self._training and self._training.stage == "training":
                raise SettingError("a training run is under way; stop it first")
            count = self._training.number if self._training else 0
            training = Training(count + 1, self._store, method, given(arguments, "effort", str, "normal"), settings)
            self.stop({})  # The last run may still be measuring.
            self._training = training
            self._spawn(lambda: training.run(self._use))
        return {}

    def stop(self, _: Arguments) -> Any:
        if self._training:
            self._training.stop()
        return {}

    def rounds(self, arguments: Arguments) -> Any:
        training, first = self._training, arguments["first"]
        is_same = training and training.number == arguments["run"]
        return training.rounds[first : first + _ROUNDS_AT_ONCE] if training and is_same else []

    def mistakes(self, arguments: Arguments) -> Any:
        training = self._training
        return training.mistakes if training and training.number == arguments["run"] else []

    def open_model(self, arguments: Arguments) -> Any:
        """Open an uploaded model, or else a bundled one or one in the folder."""
        name, path = given(arguments, "name", str), arguments.get("file")
        if not isinstance(path, Path):
            path = None if name in BUNDLED else self._listed_path(name, self._folder.models())
        self._use(Model(from_bytes(read_model_file(path), name) if path else hv.load(name), name))
        return {}

    def test(self, arguments: Arguments) -> Any:
        name = self._name(arguments)
        return models.try_on(self._tested().detector, self._folder.path(name), name)

    def test_upload(self, arguments: Arguments) -> Any:
        return models.try_on(self._tested().detector, arguments["file"], given(arguments, "name", str, "the picture"))

    def evaluate(self, arguments: Arguments) -> Any:
        model = self._tested()
        with collecting([]):  # The report lists its own problems.
            report, note = measure(_at_threshold(model.detector, arguments), model.second, self._store)
        self._report = report.to_html()
        return {"note": note}

    def report(self, _: Arguments) -> Response:
        headers = {"content-security-policy": _REPORT_POLICY}
        return Response(self._report.encode(errors="replace"), headers=headers, media_type="text/html")

    def save(self, arguments: Arguments) -> Any:
        detector = _at_threshold(self._tested().detector, arguments)
        name, replace = given(arguments, "name", str), given(arguments, "replace", bool, False)
        return models.save(detector, self._folder, name, replace)

    def _open_and_learn(self) -> None:
        try:
            self._store.open_existing()
        except Exception as error:
            self._store.problems = [message_of(error)]
        self._learner.run()

    def _spawn(self, work: Callable[[], None]) -> None:
        self._threads = [*filter(threading.Thread.is_alive, self._threads), threading.Thread(target=work, daemon=True)]
        self._threads[-1].start()

    def _use(self, model: Model) -> None:
        self._model = model
        self._model_version += 1

    def _tested(self) -> Model:
        if self._model is None:
            raise ModelError("there is no model yet: train one, or open one")
        return self._model

    def _name(self, arguments: Arguments) -> str:
        return self._folder.image(arguments["number"])

    def _listed_path(self, name: str, names: Iterable[str]) -> Path:
        if name not in names:
            raise DataError(f"{name} is not in the folder")
        return self._folder.path(name)

    def _jpeg(self, arguments: Arguments, side: int) -> Response:
        image = previews.fitted(self._folder.path(self._name(arguments)), side)
        return Response(encoded(image), headers={"cache-control": "max-age=60"}, media_type="image/jpeg")


def _at_threshold(detector: hv.Detector, arguments: Arguments) -> hv.Detector:
    return detector.with_threshold(arguments["threshold"]) if "threshold" in arguments else detector


def _summary(label: Label) -> dict[str, Any]:
    """Return what the page knows of every picture, and not only of the open one."""
    return {
        "finished": label.finished,
        "heldOut": label.held_out,
        "modelLabelled": label.is_model_labelled,
        "boxes": len(label.boxes),
        "classes": list(Counter(box.name for box in label.boxes).items()),
    }


def _described(label: Label) -> dict[str, Any]:
    boxes = [box._asdict() for box in label.boxes]
    return {"size": label.size, "boxes": boxes, "finished": label.finished, "heldOut": label.held_out}
