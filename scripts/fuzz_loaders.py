"""Fuzz the model (.hv) and cascade (.xml) loaders under valgrind, and scan with whatever loads.

    python scripts/fuzz_loaders.py [--seconds 60] [--first 0] [--native]

Each case damages a stored model or one of Debian's OpenCV cascades. It must be refused with a HaarvestError, or give
finite boxes and confidences. Any other exception, a panic, a crash, a hang or an invalid access in the Rust core is a
fault, and the exit status is then 1. A case depends only on its number and on those files, so `--first N --seconds 0`
repeats case N.

Valgrind does not emulate AVX-512, and sees only accesses outside an allocation. `--native` runs without it, on every
back end and on many more cases, but finds only the faults that show.
"""

import argparse
import faulthandler
import io
import itertools
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image

import haarvest as hv
from haarvest import _core, opencv

ROOT = Path(__file__).resolve().parents[1]
# These hold the old and the new format, stumps and trees, and upright, tilted and LBP features.
CASCADES = ["*_rus_16stages.xml", "*_russian_plate_number.xml", "*_lefteye_2splits.xml", "lbp*_silverware.xml"]
INTEGERS = [0, 1, -1, 2, 3, 7, 8, 16, 31, 32, 33, 64, 127, 128, 255, 256, 1024, 32767, -32768, 2**31 - 1, -(2**31)]
FLOATS = [0.0, 1e-30, 0.01, 0.5, -1.0, 1e4, 9e8, -9e8, 3e38]
MAX_SECONDS_PER_CASE = 120
MAX_NATIVE_BYTES = 4 << 30


def nearby(value: float, rng: Random) -> float:
    """Return an edge case, or a value close enough to the old one to pass the loader's checks."""
    if rng.random() < 0.5:
        return rng.choice([value + 1, value - 1, value * 2, value + 8, -value, value // 2])
    return rng.choice(INTEGERS + (FLOATS if isinstance(value, float) else []))


def number_slots(node: Any) -> Iterator[tuple[Any, Any]]:
    """Yield the container and key of each number in a JSON value."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, dict | list):
            yield from itertools.islice(number_slots(value), 60)  # A long training history must not crowd out the rest.
        elif isinstance(value, int | float):
            yield node, key


def mutate_header(content: bytes, rng: Random) -> bytes:
    header = json.loads(content)
    node, key = rng.choice(list(number_slots(header)))
    node[key] = nearby(node[key], rng) if rng.random() < 0.95 else rng.choice([None, "1", [], True, 2**70])
    return json.dumps(header).encode()


def mutate_array(content: bytes, rng: Random) -> bytes:
    array = np.load(io.BytesIO(content))
    if array.size and rng.random() < 0.8:
        index = rng.randrange(min(array.size, rng.choice([40, array.size])))  # The first rounds see the most windows.
        value = nearby(array.flat[index].item(), rng) if rng.random() < 0.9 else rng.choice([np.nan, np.inf, -np.inf])
        array.flat[index : index + 1 if rng.random() < 0.8 else None] = np.array(value).astype(array.dtype)
    else:
        array = rng.choice([array[1:], array[:0], array[..., 1:], array[None], array.ravel(), array.astype(float)])
    np.save(out := io.BytesIO(), np.ascontiguousarray(array))
    return out.getvalue()


def mutate_model(content: bytes, rng: Random) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(out, "w") as new:
        chosen = rng.choices([*old.namelist(), *["haarvest.json"] * (len(old.namelist()) // 2)], k=rng.randint(1, 3))
        for name in old.namelist():
            mutate = mutate_array if name.endswith(".npy") else mutate_header
            new.writestr(name, mutate(old.read(name), rng) if name in chosen else old.read(name))
    return out.getvalue()


def mutate_xml(content: bytes, rng: Random) -> bytes:
    if rng.random() < 0.3:  # Stages that accept everything take every window through the whole cascade.
        content = re.sub(rb"(<stage_?[tT]hreshold>)[^<]*", rb"\1-99.", content)
    for _ in range(rng.randint(1, 3)):
        window = re.search(rb"<size>|<height>", content)
        start = window.start() if window and rng.random() < 0.2 else rng.randrange(len(content))
        if found := re.compile(rb"(?<=[\s>])(-?\d+)(\.\d*(e[-+]\d+)?)?").search(content, start):
            word = str(nearby(float(found[0]) if found[2] else int(found[1]), rng))
            word = word if rng.random() < 0.8 else rng.choice([".Nan", ".Inf", "-.Inf", "", "<_>", "</_>", "<_/>"])
            content = content[: found.start()] + word.encode() + content[found.end() :]
    return content


def run_case(number: int, originals: list[bytes], photo: np.ndarray, folder: Path) -> None:
    rng = Random(number)
    original = rng.choice(originals)
    is_xml = not original.startswith(b"PK")
    content = bytearray((mutate_xml if is_xml else mutate_model)(original, rng))
    if rng.random() < 0.05:
        content[rng.randrange(len(content))] = rng.randrange(256)
    path = folder / ("case.xml" if is_xml else "case.hv")
    path.write_bytes(content)
    _core.set_backend(rng.choice(_core.backends()))
    image = photo[: rng.choice([1, 17, 70, 140]), : rng.choice([2, 33, 71, 140])]
    # The copy ends where its pixels do, so that valgrind sees a read beyond them.
    image = (image[..., 0] if rng.random() < 0.5 else image).copy()
    detector = hv.load(path)
    found = detector(image, threshold=0, min_size=rng.choice([None, None, 20, 60]), threads=1)
    if not (np.isfinite(found.xyxy).all() and np.isfinite(found.confidence).all()):
        raise AssertionError("a box or a confidence is not finite")
    if is_xml:
        opencv.CascadeClassifier(path).detectMultiScale3(image, rng.choice([1.3, 2.1]), 1, outputRejectLevels=True)
    elif rng.random() < 0.2:
        detector.score_map(image, threads=1)


def fuzz(first: int, seconds: float) -> bool:
    """Run cases in this process, and return whether there was no fault."""
    originals = [next(Path("/usr/share/opencv4").glob(f"*cascades/{name}")).read_bytes() for name in CASCADES]
    originals += [hv.load(content).to_bytes() for content in originals[2:]]
    models = sorted(path for folder in ("tests", "python") for path in (ROOT / folder).rglob("*.hv"))
    originals += [path.read_bytes() for path in models if not path.name.startswith(("gallery", "landmarks"))]
    photo = np.asarray(Image.open(ROOT / "examples/astronaut.jpg").convert("RGB").resize((200, 200)))[:, 20:]
    warnings.simplefilter("ignore")
    faulthandler.enable()
    scanned = refused = faults = 0
    folder, end = Path(tempfile.mkdtemp(prefix="haarvest-fuzz-")), time.process_time() + seconds
    print(f"After a crash or a hang, the case and its number are in {folder}.", flush=True)
    for number in itertools.count(first):
        (folder / "number").write_text(str(number))
        faulthandler.dump_traceback_later(MAX_SECONDS_PER_CASE, exit=True)
        try:
            run_case(number, originals, photo, folder)
            scanned += 1
        except hv.HaarvestError:
            refused += 1
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A Rust panic is not an Exception.
            faults += 1
            print(f"case {number}: {error!r}", flush=True)
        if time.process_time() >= end:
            break
    shutil.rmtree(folder)
    print(f"{scanned} cases were scanned, {refused} refused, and {faults} faulty, on {', '.join(_core.backends())}.")
    return not faults


def fuzz_under_valgrind(first: int, seconds: float) -> bool:
    """Run cases in a child process. Only errors in the Rust core count, since valgrind misjudges the dynamic loader."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "valgrind.xml")
        valgrind = ["valgrind", "--undef-value-errors=no", "--redzone-size=256", "--xml=yes", f"--xml-file={log}"]
        child = [sys.executable, __file__, "--child", f"--first={first}", f"--seconds={seconds}"]
        environment = os.environ | {"PYTHONMALLOC": "malloc", "OPENBLAS_NUM_THREADS": "1"}
        status = subprocess.run([*valgrind, "--show-leak-kinds=none", *child], env=environment).returncode
        errors = ElementTree.parse(log).findall("error")
    ours = [error for error in errors if any(obj.text == _core.__file__ for obj in error.findall("stack[1]/frame/obj"))]
    for error in ours:
        print(error.findtext("what"), *(name.text for name in error.findall("stack[1]/frame/fn")[:6]), sep="\n    ")
    print(f"Valgrind found {len(ours)} errors in the Rust core, and {len(errors) - len(ours)} elsewhere.")
    return not (status or ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=60, help="CPU seconds to spend on cases")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--native", action="store_true", help="run without valgrind")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.native:
        resource.setrlimit(resource.RLIMIT_AS, (MAX_NATIVE_BYTES, MAX_NATIVE_BYTES))
    run = fuzz if options.native or options.child else fuzz_under_valgrind
    sys.exit(not run(options.first, options.seconds))


if __name__ == "__main__":
    main()
