import http.server
import io
import os
import tarfile
import threading
import zipfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import count, islice
from multiprocessing import get_context
from pathlib import Path

import fsspec
import numpy as np
import pillow_heif
import pytest
from PIL import Image

import haarvest as hv
from haarvest._batch.executors.threads import ThreadWorkers
from haarvest._batch.sources.discovery import leads_nowhere
from helpers.media import assert_finds_face, encoded, files_in, scene, write_video


def names(results):
    return [result.source for result in results]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("options", [{}, {"min_size": 48}, {"threshold": 0, "angles": (-20, 0)}])
def test_a_file_gives_one_answer_alone_or_in_a_batch(detector, photos, threads, options):
    results = list(detector.batch("photos", threads=threads, **options))
    assert names(results) == photos
    for number, (source, frame, time, found, error) in enumerate(results):
        assert (frame, time, error) == (None, None, None)
        assert found == detector(source, **options) == detector(Path(source).read_bytes(), **options)
        assert_finds_face(found, number)


@pytest.mark.parametrize(
    ("pattern", "chosen"),
    [("photos/*.jpg", [0, 5]), ("photos/**/*.jpg", [0, 3, 5]), ("*/d", [3, 4]), ("photos/[ac].*", [0, 2])],
)
def test_globs(detector, photos, pattern, chosen):
    assert names(detector.batch(pattern)) == [photos[number] for number in chosen]


def test_folders_leave_out_clutter_and_take_brackets_literally(detector):
    Path("trip [1]/.cache").mkdir(parents=True)
    for name in ("._a.jpg", "Thumbs.db", "notes.txt", ".cache/b.jpg", "a[1].jpg"):
        Path("trip [1]", name).write_bytes(encoded(scene()))
    for source in ("trip [1]", "trip [1]/*", Path("trip [1]/a[1].jpg")):
        assert names(detector.batch(source)) == ["trip [1]/a[1].jpg"]


def test_a_large_folder_is_sorted(detector, monkeypatch):
    monkeypatch.setattr("haarvest._batch.sources.folders._RUN", 7)
    expected = sorted(f"./{number}{tail}.png" for number in range(20) for tail in ("", " a", "-b"))
    for name in expected:
        Path(name).touch()
    assert names(detector.batch(".")) == expected


def test_each_failure_is_named_and_the_rest_goes_on(detector, photos):
    Path("photos/cut.jpg").write_bytes(encoded(scene())[:1500])
    Path("photos/empty.png").touch()
    Path("photos/page.jpg").write_text("<html>")
    Path("photos/program.jpg").write_text("%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n")
    Path("photos/d/loop").symlink_to("..")
    Path("photos/self.jpg").symlink_to("self.jpg")
    Path("photos/broken.jpg").symlink_to("gone.jpg")
    os.mkfifo("photos/pipe.jpg")
    Path("nothing").mkdir()
    results = list(detector.batch(["vanished.jpg", "photos", "nothing", "*.gif", "gone.zip", "gone.mp4"]))
    failed = [result for result in results if result.error]
    assert [result.source for result in results if not result.error] == photos
    assert len(failed) == 13
    for result in failed:
        assert isinstance(result.error, hv.HaarvestError) and result.source in str(result.error)
        assert result.detections.xyxy.shape == (0, 4)
    causes = {result.source: str(result.error) for result in failed}
    assert "link loop" in causes["photos/d/loop"] and "PostScript" in causes["photos/program.jpg"]


@pytest.mark.parametrize("suffix", [".heic", ".webp", ".avif", ".tif", ".bmp", ".gif", ".jp2", ".ppm"])
def test_picture_formats(detector, suffix):
    name = f"./a{suffix}"
    (pillow_heif.from_pillow(scene()) if suffix == ".heic" else scene()).save(name)
    for result in (*detector.batch("."), *detector.batch([Path(name).read_bytes()])):
        assert result.error is None and result.frame is None and result.detections == detector(name)
        assert_finds_face(result.detections)


@pytest.mark.parametrize("suffix", [".heic", ".webp", ".avif", ".tif", ".jpg", ".png"])
def test_a_picture_stored_on_its_side_is_scanned_upright(detector, suffix):
    exif, stored = Image.Exif(), scene(2).transpose(Image.Transpose.ROTATE_90)
    exif[0x0112] = 6
    (pillow_heif.from_pillow(stored) if suffix == ".heic" else stored).save(f"a{suffix}", exif=exif.tobytes())
    for min_size in (None, 48):
        assert_finds_face(next(detector.batch(".", min_size=min_size)).detections, 2)


def test_each_page_of_a_tiff(detector):
    pages = [scene(0), scene(1).convert("L"), Image.fromarray(np.asarray(scene(2).convert("L")) * np.uint16(257))]
    pages[0].save("a.tiff", save_all=True, append_images=pages[1:])
    results = list(detector.batch("a.tiff"))
    assert [result.frame for result in results] == [0, 1, 2]
    assert [result.detections for result in results] == [detector(page) for page in pages]
    assert results[0].detections == detector("a.tiff")
    assert [result[1:] for result in detector.batch([Path("a.tiff").read_bytes()])] == [r[1:] for r in results]


def test_a_reused_frame_buffer_gives_each_frames_own_result(detector):
    def camera():
        buffer = np.empty((128, 192, 3), np.uint8)
        for number in range(40):
            buffer[:] = np.asarray(scene(number))[..., ::-1]
            yield buffer

    results = list(detector.batch(camera(), order="bgr", threads=2))
    assert names(results) == list(range(40))
    assert [result.detections for result in results] == [detector(scene(number)) for number in range(40)]


def test_pictures_in_memory(detector):
    array, png = np.asarray(scene()), encoded(scene(), "PNG")
    *good, bad = detector.batch([array, scene(), png, io.BytesIO(png), array / 255, None])
    assert [result.detections for result in good] == [detector(array)] * 5
    assert bad.source == 5 and "NoneType" in str(bad.error)
    assert [len(list(detector.batch(one))) for one in (array, array[..., 0], np.stack([array] * 2), [])] == [1, 1, 2, 0]


def test_a_slow_sources_pictures_do_not_wait_for_a_chunk_to_fill(detector, photos, monkeypatch):
    sizes, submit = [], ThreadWorkers.submit
    monkeypatch.setattr("haarvest._batch.executors.chunks.monotonic", count().__next__)  # A second passes at each look.
    monkeypatch.setattr(
        ThreadWorkers, "submit", lambda workers, chunk: sizes.append(len(chunk)) or submit(workers, chunk)
    )
    assert len(list(detector.batch(photos * 10))) == 60 and set(sizes) <= {1}


def test_a_batch_that_is_dropped_closes_its_video(detector):
    results = detector.batch(write_video("dropped.mp4", [scene()] * 300))
    next(results)
    del results
    assert not any("dropped.mp4" in os.path.realpath(link) for link in Path("/proc/self/fd").iterdir())


def test_an_endless_source_is_read_only_a_little_ahead(detector):
    taken, array = count(), np.asarray(scene())
    assert len(list(islice(detector.batch((array for _ in taken), threads=2), 50))) == 50
    assert next(taken) < 100


@pytest.mark.parametrize("options", [{"threshold": 7}, {"every": 0}, {"executor": 2}, {"threads": 0}, {"order": "x"}])
def test_a_wrong_option_is_refused_at_once(detector, options):
    with pytest.raises(hv.HaarvestError, match=next(iter(options))):
        detector.batch("photos", **options)


@pytest.mark.parametrize("kind", ["threads", "fork", "spawn"])
def test_executors(detector, photos, kind):
    sources = ["photos", write_video("a.mp4", [scene(0), scene(1)]), np.asarray(scene()), "gone.jpg"] * 3
    pool = ThreadPoolExecutor(2) if kind == "threads" else ProcessPoolExecutor(2, get_context(kind))
    with pool:
        for options in ({}, {"threshold": 1}):
            there, here = detector.batch(sources, pool, **options), detector.batch(sources, **options)
            assert [(*r[:4], str(r.error)) for r in there] == [(*r[:4], str(r.error)) for r in here]


def write_archive(name, members):
    if name.endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in members.items():
                archive.writestr(member, content)
        return
    with tarfile.open(name, "w:" + name.partition(".tar")[2][1:]) as archive:
        for member, content in members.items():
            header = tarfile.TarInfo(member)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz", "a.tar.xz"])
def test_archives(detector, name):
    video = Path(write_video("a.mp4", [scene(0), scene(1)])).read_bytes()
    tiff = encoded(scene(), "TIFF")
    members = {"z.jpg": encoded(scene(3)), "bad.png": b"x", "__MACOSX/z.jpg": b"", "d/v.mp4": video, "t.tif": tiff}
    write_archive(name, members | {"read.me": b""})
    image, bad, *frames, page = detector.batch(name)
    assert image.source == f"{name}/z.jpg" and image.detections == detector(members["z.jpg"])
    assert f"{name}/bad.png" in str(bad.error)
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in detector.batch("a.mp4")]
    assert page.detections == detector(tiff)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_an_archive_that_is_cut_anywhere_is_reported(detector, name):
    write_archive(name, {f"{number}.jpg": encoded(scene(number)) for number in range(4)})
    whole = Path(name).read_bytes().rstrip(b"\0")
    for length in range(0, len(whole) - 600, 512):
        Path(name).write_bytes(whole[:length])
        assert name in str(list(detector.batch(name))[-1].error)


def test_a_zip_from_macos_keeps_its_names(detector):
    write_archive("a.zip", {"XX.jpg": encoded(scene())})  # macOS writes UTF-8 without setting the flag for it.
    Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(b"XX.jpg", "é.jpg".encode()))
    assert names(detector.batch("a.zip")) == ["a.zip/é.jpg"]


def test_a_member_above_the_limit_is_refused(detector, monkeypatch):
    monkeypatch.setattr("haarvest._batch.sources.archives.MAX_MEMBER_BYTES", 1 << 20)
    write_archive("a.zip", {"large.jpg": bytes(2 << 20), "b.jpg": encoded(scene())})
    large, small = detector.batch("a.zip")
    assert "larger than 1 MB" in str(large.error) and small.error is None


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_members_are_never_written_under_their_own_names(run, tmp_path, name):
    members = ["../up.jpg", f"{tmp_path}/absolute.jpg", "..\\back.jpg", "x/same.jpg", "y/same.jpg"]
    write_archive(name, dict.fromkeys(members, encoded(scene())))
    assert run(name, "--draw", "out/drawn", "--crops", "out/crops", "--out", "out/labels")[0] == 0
    written = files_in(tmp_path).keys() - {name, "out/labels/classes.txt"}
    assert len(written) == 3 * len(members)
    assert {path.rpartition("/")[0] for path in written} == {f"out/{f}/{name}" for f in ("drawn", "crops", "labels")}
    assert all(Path(path).name[:6].isdigit() for path in written)


def test_fsspec_urls(detector, photos, tmp_path):
    write_archive("a.zip", {"in.jpg": encoded(scene(1))})
    fsspec.filesystem("memory").pipe({"/b/1.jpg": encoded(scene(1)), "/b/a.zip": Path("a.zip").read_bytes()})
    sources = ["memory://b", "memory://b/*.zip", "zip://*.jpg::a.zip", f"file://{tmp_path}/photos/b.JPG"]
    assert [result.detections for result in detector.batch(sources)] == [detector(encoded(scene(1)))] * 4
    for url in ("memory://b/gone.jpg", "unknown://a.jpg"):
        assert url in str(next(detector.batch(url)).error)


def test_web_urls(detector, photos):
    write_video("a.mp4", [scene(0), scene(1)])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        urls = [f"http://me:secret@{host}/{name}" for name in ("photos/a.jpg?v=1", "gone.jpg", "a.mp4")]
        image, gone, *frames = detector.batch(urls)
        assert [leads_nowhere(url, ()) for url in urls] == [False, True, False]
        server.shutdown()
    assert image.source == f"http://{host}/photos/a.jpg?v=1" and image.detections == detector("photos/a.jpg")
    assert f"{host}/gone.jpg" in str(gone.error) and "secret" not in str(gone.error)
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in detector.batch("a.mp4")]


def test_a_signed_url_is_sent_as_given_and_never_shown(detector, photos):
    asked, query = [], "?id=a%2Cb%3A%40::c&X-Amz-Signature=secret%2F"

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def translate_path(self, path):
            return super().translate_path(path) if "denied" not in path else self.send_error(403) or "/gone"

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        urls = [f"http://127.0.0.1:{server.server_port}/{name}{query}" for name in (photos[5], "denied.jpg")]
        found, denied = detector.batch(urls, threads=1)
        server.shutdown()
    assert found.error is None and asked[0].endswith(f".jpg{query}") and "403" in str(denied.error)
    assert "id=a%2Cb" in found.source and "secret" not in f"{found.source}{denied.source}{denied.error}"
