"""Seeded damage to every kind of input. TURNS in the environment asks for more of it."""

import io
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pillow_heif

from helpers.media import damaged, detect_after, encoded, rows_of, scene, write_video

OPEN_FILES = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))"  # So that a leak shows.


def sound_files():
    small = scene().resize((96, 64))
    kinds = {"jpg": "JPEG", "png": "PNG", "webp": "WEBP", "gif": "GIF", "bmp": "BMP", "jp2": "JPEG2000", "avif": "AVIF"}
    files = {suffix: encoded(small, kind) for suffix, kind in kinds.items()}
    files["tif"] = encoded(small, "TIFF", save_all=True, append_images=[small], compression="tiff_lzw")
    pillow_heif.from_pillow(small).save(heic := io.BytesIO())
    files["heic"] = heic.getvalue()
    Path("sound").mkdir()
    for suffix, codec in {"mp4": "libx264", "mkv": "libx264", "avi": "mpeg4", "ts": "mpeg2video"}.items():
        files[suffix] = Path(write_video(f"sound/a.{suffix}", [small] * 3, codec)).read_bytes()
    small.save("sound/b.jpg")
    files["zip"] = Path(shutil.make_archive("all", "zip", "sound")).read_bytes()
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add("sound")
    return files | {"tgz": packed.getvalue()}


def test_each_damaged_input_is_scanned_or_named():
    rng, names = np.random.default_rng(0), []
    for suffix, content in sound_files().items():
        for turn in range(int(os.environ.get("TURNS", 4))):
            names.append(f"{turn}.{suffix}")
            Path(names[-1]).write_bytes(damaged(content, rng))
    done = detect_after(OPEN_FILES, *names, "--out", "labels", "--counts", "c.csv", "--draw", "d", "--crops", "c")
    assert done.returncode == 1 and "Traceback" not in done.stderr and "open files" not in done.stderr
    rows = rows_of("c.csv")
    assert list(dict.fromkeys(row["source"].partition("/")[0] for row in rows)) == names
    assert all(row["source"] in row["error"] for row in rows if row["status"] == "failed")
    assert not list(Path("d").rglob("*.partial"))
