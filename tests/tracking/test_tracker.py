import pickle

import cv2
import numpy as np
import pytest
from trackers import ByteTrackTracker

import haarvest as hv


def at(*places, confidence=0.9, names=None):
    """A frame with a 20×40 box at each (x, y)."""
    boxes = [(x - 10, y - 20, x + 10, y + 20) for x, y in places]
    return hv.Detections(boxes, np.broadcast_to(confidence, len(boxes)), class_name=names or ["a"] * len(boxes))


def numbers(frames, **options):
    tracker = hv.Tracker(**options)
    return [tracker.update(frame).tracker_id.tolist() for frame in frames]


def test_a_track_is_confirmed_in_its_third_frame_or_in_the_videos_first():
    frames = [at((0, 0)), at((0, 0), (99, 0)), at((0, 0), (99, 0), (200, 0)), at((99, 0), (0, 0)), at()]
    assert numbers(frames) == [[1], [1], [1], [2, 1], []]
    assert hv.Tracker().update(at()).tracker_id.dtype == np.intp


def test_weak_detections_keep_a_track_alive_and_start_none():
    frames = [at((3 * n, 0), (0, 200), confidence=(0.9 if n < 4 or n > 50 else 0.1, 0.4)) for n in range(55)]
    assert numbers(frames) == [[1]] * 55
    assert numbers(frames, threshold=0.3)[-1] == [1, 2] and numbers(frames, threshold={"a": 0.95})[-1] == []


@pytest.mark.parametrize(("hidden", "number"), [(20, 1), (21, 2)])
def test_a_hidden_object_gets_its_number_back(hidden, number):
    frames = [at() if 20 <= n < 20 + hidden else at((4 * n, 2 * n)) for n in range(50)]
    assert numbers(frames, patience=20)[-1] == [number]


@pytest.mark.parametrize("speed", [1, 8, 45])
def test_objects_that_pass_each_other_keep_their_numbers(speed):
    assert numbers([at((speed * n, 0), (-speed * n, 3)) for n in range(-15, 15)]) == [[1, 2]] * 30


def test_an_object_that_stood_still_may_start_to_move():
    assert numbers([at((8 * max(n - 200, 0), 0)) for n in range(240)]) == [[1]] * 240


def test_classes_go_by_name():
    frames = [at((0, 0), (99, 0), names=["a", "b"]), at((99, 0), names=["b"]), at((0, 0), names=["b"])]
    assert numbers(frames) == [[1, 2], [2], []]


def test_the_boxes_are_the_detectors_own_and_a_tracker_can_be_pickled():
    tracker, frame = hv.Tracker(), at((0, 0), (50, 0), (99, 0), confidence=(0.9, 0.2, 0.8))
    frame.landmarks = np.arange(30, dtype=np.float32).reshape(3, 5, 2)
    found = tracker.update(frame)
    assert (found.xyxy == frame.xyxy[::2]).all() and (found.landmarks == frame.landmarks[::2]).all()
    assert frame.tracker_id is None and pickle.loads(pickle.dumps(tracker)).update(frame) == found


def test_odd_boxes_do_no_harm():
    frame = hv.Detections([(5, 5, 5, 5), (np.nan, 0, 1, 1), (0, 0, np.inf, 1), (90, 90, 80, 80), (0, 0, 3e38, 3e38)])
    assert numbers([frame] * 3) == [[1, 2, 3]] * 3


@pytest.mark.parametrize("seed", range(3))
def test_a_scattered_crowd_is_followed_as_bytetrack_follows_it(seed):
    rng = np.random.default_rng(seed)
    start, speed = np.mgrid[:6, :5].reshape(2, -1).T * 120.0, rng.uniform(-1, 1, (30, 2))
    ours, theirs, pairs = hv.Tracker(), ByteTrackTracker(), set()
    for n in range(40):
        confidence = np.where((rng.random(30) < 0.2) & (n > 3), 0.2, 0.9)
        frame = at(*rng.permutation(start + n * speed + rng.normal(0, 0.5, (30, 2))), confidence=confidence)
        found, reference = ours.update(frame), theirs.update(frame.to_supervision())
        own = dict(zip(map(bytes, found.xyxy), found.tracker_id, strict=True))
        pairs |= {(own[bytes(box)], n) for box, n in zip(reference.xyxy, reference.tracker_id, strict=True) if n >= 0}
        assert sorted(found.tracker_id) == list(range(1, 31))
    assert len(pairs) == 30


def crossings(ends, path):
    line = hv.Line(*ends)
    for place in path:
        found = at(place)
        found.tracker_id = np.array([7])
        line.update(found)
    return {way: counts.total() for way, counts in line.crossings.items() if counts}


@pytest.mark.parametrize("step", [1, -1])
def test_a_line_counts_each_way_whichever_end_comes_first(step):
    upright, level = (np.ravel(ends[::step]) for ends in ([(50, 0), (60, 100)], [(0, 50), (100, 40)]))
    assert crossings(upright, [(0, 50), (99, 50), (0, 50), (99, 50)]) == {"right": 2, "left": 1}
    assert crossings(level, [(50, 99), (50, 0)]) == {"up": 1}


def test_jitter_on_a_line_and_ways_round_it_are_no_crossings():
    line = (50, 0, 50, 100)
    assert crossings(line, [(x, 50) for x in (30, 49, 51, 50, 49, 51, 49, 51, 70)]) == {"right": 1}
    assert crossings(line, [(x, 50) for x in (30, 49, 51, 30)]) == {}
    assert crossings(line, [(30, 50), (30, 120), (70, 120), (70, 50), (30, 50)]) == {"left": 1}


@pytest.mark.parametrize("seed", range(5))
def test_a_zone_holds_what_opencv_says(seed):
    rng = np.random.default_rng(seed)
    corners, places = rng.uniform(0, 100, (7, 2)).astype(np.float32), rng.uniform(0, 100, (300, 2))
    expected = [cv2.pointPolygonTest(corners, place, False) > 0 for place in places]
    assert hv.Zone(corners).contains(at(*places)).tolist() == expected
    assert hv.Zone([(60, 60), (0, 0)]).contains(at(*places)).tolist() == (places < 60).all(axis=1).tolist()
    assert hv.Zone(corners).contains(at()).shape == (0,)


@pytest.mark.parametrize(
    "call",
    [
        lambda: hv.Tracker(threshold=2),
        lambda: hv.Tracker().update([]),
        lambda: hv.Line(1, 1, 1, 1),
        lambda: hv.Line(0, 0, 1, np.nan),
        lambda: hv.Line(0, 0, 1, 1).update(at()),
        lambda: hv.Zone([0, 0, 1, 1, 2]),
        lambda: hv.Zone([(0, 0), (1, 1), (2, 2)]),
        lambda: hv.Zone([(0, 0), (1, 1), (2,)]),
    ],
)
def test_what_cannot_work_is_refused(call):
    with pytest.raises(hv.SettingError):
        call()
