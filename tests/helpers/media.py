"""Pictures, videos and helpers for the batch tests."""

import csv
import io
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import av
import numpy as np
from PIL import Image

from haarvest._detection import container
from helpers.stand_ins import ASTRONAUT


@cache
def _portrait():
    with Image.open(ASTRONAUT) as whole:
        return whole.crop((130, 20, 322, 212)).resize((96, 96))


def scene(number=0):
    """A 192×128 picture whose one face moves with `number`."""
    image = Image.new("RGB", (192, 128), (120, 130, 140))
    image.paste(_portrait(), (number * 8 % 96, 16))
    return image


def assert_finds_face(found, number=0):
    centre = (found.xyxy[0, :2] + found.xyxy[0, 2:]) / 2
    np.testing.assert_allclose(centre, (number * 8 % 96 + 47, 16 + 49), atol=7)


def encoded(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def damaged(content, rng):
    """With a few bytes changed, a part missing or the end cut off."""
    content, (start, end) = bytearray(content), sorted(rng.integers(0, len(content), 2))
    if (way := rng.integers(4)) < 2:
        for place in rng.integers(0, len(content) if way else min(len(content), 400), rng.integers(1, 6)):
            content[place] = rng.integers(256)
    else:
        del content[start : end if way == 2 else None]
    return bytes(content)


def write_video(name, images, codec="libx264", pixels="yuv420p", turn=None, aspect=None, **options):
    """25 frames a second. `turn` is the anticlockwise degrees and the mirroring that a player must apply."""
    with av.open(name, "w", options=options) as file:
        stream = file.add_stream(codec, 25)
        encoder = stream.codec_context
        (encoder.width, encoder.height), encoder.pix_fmt = images[0].size, pixels
        encoder.bit_rate, encoder.thread_count = 1_000_000, 1
        if aspect:
            encoder.sample_aspect_ratio = aspect
        for image in images:
            file.mux(stream.encode(av.VideoFrame.from_image(image)))
        file.mux(stream.encode())
    if turn:
        _set_display_matrix(Path(name), *turn)
    return name


def _set_display_matrix(path, degrees, mirrored=False):
    """Writes the matrix straight into the track header, so that the reader is not tested against its own library."""
    cos, sin, flip = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), -1 if mirrored else 1
    content = bytearray(path.read_bytes())
    start = content.rindex(b"tkhd") + 44
    content[start : start + 20] = (np.rint([flip * cos, -sin, 0, flip * sin, cos]) * 65536).astype(">i4").tobytes()
    path.write_bytes(content)


def relabelled(detector, name):
    """The model's bytes, with another name for its class."""
    header, arrays = container.unpack(detector.to_bytes(), "the model")
    return container.pack(header | {"classes": [name]}, arrays)


def rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def rows_of(name):
    return rows(Path(name).read_bytes().decode())


def files_in(folder):
    """The content of each visible file, by its path from the folder."""
    found = (path for path in sorted(Path(folder).rglob("[!.]*")) if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def detect_after(code, *arguments, **options):
    """Runs the command in a new process, after some code."""
    program = f"{code}\nfrom haarvest._cli import main\nmain()"
    command = [sys.executable, "-c", program, "detect", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
