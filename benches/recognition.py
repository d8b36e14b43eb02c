"""Recognition, here and in OpenCV's cv2.face, side by side on one thread.

    python benches/recognition.py                          every target
    python benches/recognition.py speed scale              only the timings
    python benches/recognition.py --people 12              a quick check that it runs

It needs the data in ../shared.
"""

import resource
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import haarvest as hv
from harness import parser_of, race, report

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from helpers.error_rates import face_set, identify_rates, random_gallery, verify_rates
from helpers.face_sets import Faces, hit_rate, in_photos, landmark_errors, orl, yale

SHARED = Path(__file__).parents[2] / "shared"
RANK1 = {"auto": (0.98, 0.95), "eigen": (0.92, 0.85), "fisher": (0.95, 0.85), "ftc": (0.90, 0.85)}
PEERS = {"eigen": cv2.face.EigenFaceRecognizer_create, "fisher": cv2.face.FisherFaceRecognizer_create}
SET_FILES = {"ORL": "orl", "Yale B": "yale_b"}
Sets = dict[str, tuple[Faces, Faces]]


def accuracy(sets: Sets) -> None:
    for method, targets in RANK1.items():
        for (name, (gallery, probes)), target in zip(sets.items(), targets, strict=True):
            given = hv.Recognizer(method).fit(*gallery).predict(probes.pictures)
            report(f"{name} rank-1, {method}", hit_rate(given, probes.names), target)


def open_set(sets: Sets) -> None:
    gallery, probes = sets["ORL"]
    people = sorted(set(gallery.names), key=lambda name: int(name[1:]))
    for left_out in np.array_split(people, 4):
        result = hv.Recognizer().fit(*gallery.without(*left_out)).evaluate(*probes)
        report(f"ORL without {left_out[0]} to {left_out[-1]}: known named rightly", result.known_named, 0.9)
        report("    strangers named", result.strangers_named, most=0.03)


def verification(sets: Sets) -> None:
    """Enrol random people with four images each, and verify every pair of the others."""
    for name, file in SET_FILES.items():
        faces, count, rng = face_set(SHARED, file), len(set(sets[name][0].names)), np.random.default_rng(0)
        faces = faces.where(faces.person < count)
        for people in (n for n in (1, 4, 20) if n < count - 1):
            galleries = [random_gallery(faces, people, rng)[0] for _ in range(6)]
            rates = [verify_rates(who, faces.where(~np.isin(faces.person, who.names))) for who in galleries]
            report_verified(f"{name}, {people} other people enrolled", rates)


def report_verified(title: str, rates: list[Any]) -> None:
    true_pairs, strangers = (np.mean(part, axis=0) for part in zip(*rates, strict=True))
    report(f"{title}: true pairs verified", true_pairs, 0.8)
    report("    strangers verified, in the worst light", strangers.max(), most=0.02)


def halves(sets: Sets) -> None:
    """Measure each half of the people by itself. Each rate is the mean over random galleries, with four images each."""
    for (name, file), half in product(SET_FILES.items(), (0, 1)):
        every, count = face_set(SHARED, file), len(set(sets[name][0].names))
        every = every.where(every.person < count)
        faces, rng = every.half(half), np.random.default_rng(0)
        for people in (n for n in (1, 4, 15) if n <= count // 2):
            rates = [verify_rates(random_gallery(every.half(1 - half), people, rng)[0], faces) for _ in range(4)]
            report_verified(f"{name}, half {half}, {people} other people enrolled", rates)
        for people in (n for n in (1, 2, 5, 9, 12) if n < count // 2):
            known, strangers = identify_rates(faces, people, galleries=8)
            report(f"{name}, half {half}, galleries of {people}: known named rightly", known, 0.85)
            report("    strangers named, in the worst light", strangers.max(), most=0.02)


def photos(sets: Sets) -> None:
    errors = landmark_errors(SHARED)
    report("landmarks, mean error in distances between the eyes", errors.mean(), most=0.06)
    report("landmarks, median", np.median(errors))
    gallery, probes = sets["ORL"]
    who, rates = hv.Recognizer().fit(*gallery), []
    for degrees in (0, 15):
        found = [who.recognize(photo) for photo in in_photos(probes, 0, degrees).pictures]
        rates.append(hit_rate([faces[0].name if faces else None for faces in found], probes.names))
        report(f"recognize, ORL in photos, turned by up to {degrees} degrees", rates[-1])
    report("    points lost", 100 * (rates[0] - rates[1]), most=3)
    given = hv.Recognizer().fit(*in_photos(gallery, 1, 10)).predict(in_photos(probes, 2, 10).pictures)
    report("rank-1, ORL as portraits with background", hit_rate(given, probes.names), 0.95)


def each(job: Callable[[Any], Any], images: list[Any]) -> list[Any]:
    return [job(image) for image in images]


def speed(sets: Sets) -> None:
    for name, (gallery, probes) in sets.items():
        probes = Faces(*(part[:: len(part) // 200 or 1] for part in probes))
        people, labels = np.unique(gallery.names, return_inverse=True)
        for method, create in PEERS.items():
            peer, who = create(), hv.Recognizer(method).fit(*gallery.of(people[0]))
            fits, _ = race([partial(peer.train, gallery.pictures, labels), partial(who.fit, *gallery)], 2)
            jobs = [partial(each, peer.predict, probes.pictures), partial(who.predict, probes.pictures)]
            (theirs, ours), (given, _) = race(jobs, 3)
            rate = hit_rate([people[label] for label, _ in given], probes.names)
            report(f"{name} {method}: cv2.face's rank-1 on the {len(given)} timed probes", rate)
            report(f"    fit, {fits[0]:.3f} s against our {fits[1]:.3f} s", fits[0] / fits[1], 2)
            report(f"    predict, {theirs:.3f} s against our {ours:.3f} s", theirs / ours, 2)
            report("    both", (fits[0] + theirs) / (fits[1] + ours), 2)
        who = hv.Recognizer().fit(*gallery)
        seconds, _ = race([partial(who.identify, image) for image in probes.pictures], 1)
        report(f"{name} auto: median ms to identify one face", 1000 * np.median(seconds), most=1)


def scale(sets: Sets) -> None:
    """Each made-up person is a blend of two of ORL's."""
    gallery, rng = sets["ORL"][0], np.random.default_rng(0)
    real = np.reshape(gallery.pictures, (-1, 5, *gallery.pictures[0].shape))
    pairs = rng.integers(len(real), size=(25 * len(real), 2))
    images = np.concatenate([real[a] // 2 + real[b, :, :, ::-1] // 2 for a, b in pairs])
    who = hv.Recognizer()
    jobs = [partial(who.fit, images, np.arange(len(images)) // 5), *[partial(who.identify, images[0])] * 20]
    (fitting, calibrating, *identifying), _ = race(jobs, 1)
    report(f"{len(pairs)} people: seconds to fit", fitting, most=30)
    report("    and to calibrate, at the first identify or save", calibrating)
    report("    ms to identify one face", 1000 * min(identifying))
    report("    peak GB of this process", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20, most=2)


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, open_set, verification, halves, photos, speed, scale)}
    parser = parser_of(__doc__, parts)
    parser.add_argument("--people", type=int, help="use only so many of each set's people")
    options, sets = parser.parse_args(), {}
    for name, (gallery, probes) in (("ORL", orl(SHARED)), ("Yale B", yale(SHARED))):
        people = sorted(set(gallery.names))[: options.people]
        sets[name] = gallery.of(*people), probes.of(*people)
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        for name in options.parts or parts:
            parts[name](sets)


if __name__ == "__main__":
    main()
