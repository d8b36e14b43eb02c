"""`haarvest blur` on pictures: the face goes, and so does all that could bring it or its place back."""

import io
import os
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, ImageSequence, PngImagePlugin
from PIL.ExifTags import IFD

from haarvest._cli.blurring.search import HIDDEN, Search
from helpers.blurring import IN_DOUBT, face_shows, spoiled
from helpers.media import damaged, encoded, files_in, scene

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/">SECRET</x:xmpmeta>'
SUFFIXES = [".jpg", ".png", ".webp", ".avif", ".tif", ".gif", ".bmp", ".ppm", ".jp2"]


def telling_exif(orientation=1):
    exif = Image.Exif()
    exif.update({0x0112: orientation, 0x010F: "SECRET", IFD.GPSInfo: {18: "SECRET"}, IFD.Exif: {0x927C: b"SECRET"}})
    return exif.tobytes()


def frames_of(name):
    with Image.open(name) as file:
        return [(one.convert("RGB"), one.info.get("duration")) for one in ImageSequence.Iterator(file)]


def test_the_check_sees_a_face_that_is_only_compressed_or_lightly_blurred():
    assert face_shows(Image.open(io.BytesIO(encoded(scene(), quality=20))))
    assert face_shows(cv2.GaussianBlur(np.asarray(scene()), (0, 0), 2))


@pytest.mark.parametrize("style", ["blur", "pixelate", "fill"])
def test_copies_keep_their_names_and_lose_their_faces(blur, photos, style):
    Path("photos/a.xmp").write_bytes(XMP)
    before = files_in("photos")
    status, output, messages = blur("photos", "--out", "out", "--style", style)
    assert (status, output) == (0, "")
    assert "Wrote 6 files" in messages and "No detector finds every face" in messages
    assert [f"photos/{name}" for name in files_in("out")] == photos
    assert not any(face_shows(Image.open(name.replace("photos", "out")), n) for n, name in enumerate(photos))
    assert files_in("photos") == before
    assert not list(Path("out").rglob(".*"))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_keeps_its_colours_and_loses_its_metadata(blur, suffix):
    text = PngImagePlugin.PngInfo()
    text.add_text("Location", "SECRET")
    text.add(b"prVt", b"SECRET")
    tags = {"exif": telling_exif(), "xmp": XMP, "comment": b"SECRET", "pnginfo": text, "description": "SECRET"}
    scene().save(name := f"a{suffix}", icc_profile=PROFILE, **tags)
    Path(name).write_bytes(Path(name).read_bytes() + (b"" if suffix == ".avif" else b"\0\0\0\x0efreeSECRET"))
    for _ in range(2):  # The second run must know the first one's copy.
        assert blur(name, "--out", "out")[0] == 0
    source, copy = Image.open(name), Image.open(f"out/{name}")
    assert b"SECRET" in Path(name).read_bytes() and b"SECRET" not in Path("out", name).read_bytes()
    assert (copy.format, copy.info.get("icc_profile")) == (source.format, source.info.get("icc_profile"))
    assert face_shows(source) and not face_shows(copy)
    difference = np.asarray(copy.convert("RGB"), int) - np.asarray(source.convert("RGB"))
    assert abs(difference[:, 144:]).max() <= (4 if suffix in (".webp", ".avif", ".gif") else 0)
    assert cv2.imread(f"out/{name}").shape == (128, 192, 3)


def test_a_phone_photo_loses_its_thumbnail_previews_and_motion(blur):
    thumbnail = encoded(scene().reduce(2))
    exif = telling_exif() + thumbnail
    scene().save("a.jpg", "MPO", save_all=True, append_images=[scene(), scene().convert("L")], exif=exif, xmp=XMP)
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes() + b"\0\0\0\x18ftypmp42" + thumbnail)
    assert Path("a.jpg").read_bytes().count(b"\xff\xd8\xff") >= 5
    assert blur("a.jpg", "--out", "out")[0] == 0
    content, copy = Path("out/a.jpg").read_bytes(), Image.open("out/a.jpg")
    assert (content.count(b"\xff\xd8"), content.index(b"\xff\xd9")) == (1, len(content) - 2)
    assert [marker for marker, _ in copy.applist] == ["APP0"]
    assert not face_shows(copy)


def test_a_heic_photo_loses_its_thumbnail_and_further_images(blur):
    file = pillow_heif.from_pillow(scene())
    file.add_from_pillow(scene(3))
    file.save("a.HEIC", exif=telling_exif(), xmp=XMP, thumbnails=[96], icc_profile=PROFILE)
    assert pillow_heif.open_heif("a.HEIC").info["thumbnails"]
    assert [blur("a.HEIC", "--out", "out")[0] for _ in range(2)] == [0, 0]
    (copy,) = pillow_heif.open_heif("out/a.HEIC")
    assert (copy.info["thumbnails"], copy.info["icc_profile"]) == ([], PROFILE)
    assert b"SECRET" not in Path("out/a.HEIC").read_bytes()
    assert not face_shows(copy.to_pillow())


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".tif"])
def test_every_orientation_is_shown_as_before(blur, suffix):
    Path("in").mkdir()
    for orientation in range(1, 9):
        stored = scene()
        stored.info["exif"] = telling_exif({6: 8, 8: 6}.get(orientation, orientation))
        stored = Image.fromarray(np.asarray(ImageOps.exif_transpose(stored)))
        stored.save(f"in/{orientation}{suffix}", exif=telling_exif(orientation))
    assert blur("in", "--out", "out")[0] == 0
    for name in files_in("in"):
        source, copy = (ImageOps.exif_transpose(Image.open(f"{folder}/{name}")) for folder in ("in", "out"))
        assert face_shows(source) and not face_shows(copy)
        assert np.abs(np.asarray(copy, int) - np.asarray(source))[:, 144:].max() < 8


def test_colour_spaces_that_need_no_profile_are_kept(blur):
    exif, chunks = Image.Exif(), PngImagePlugin.PngInfo()
    exif.load(telling_exif())
    exif[IFD.Exif] = {0xA001: 0xFFFF, IFD.Interop: {1: "R03"}}
    scene().save("a.jpg", exif=exif, dpi=(300, 300))
    chunks.add(b"cICP", bytes([12, 13, 0, 1]))
    chunks.add(b"gAMA", (55555).to_bytes(4))
    scene().save("a.png", pnginfo=chunks)
    Path("a.avif").write_bytes(encoded(scene(), "AVIF").replace(b"nclx\0\x01", b"nclx\0\x0c"))
    assert blur("a.jpg", "a.png", "a.avif", "--out", "out")[0] == 0
    assert Image.open("out/a.jpg").getexif().get_ifd(IFD.Interop) == {1: "R03"}
    assert Image.open("out/a.jpg").info["dpi"] == (300, 300)
    assert b"SECRET" not in Path("out/a.jpg").read_bytes()
    assert Image.open("out/a.png").info["gamma"] == 0.55555
    assert b"cICP\x0c\r\0\x01" in Path("out/a.png").read_bytes()
    assert b"nclx\0\x0c" in Path("out/a.avif").read_bytes()


@pytest.mark.parametrize(
    ("name", "mode"), [("a.jpg", "CMYK"), ("a.jpg", "L"), ("a.png", "LA"), ("a.png", "I;16"), ("a.tif", "F")]
)
def test_a_picture_keeps_its_mode(blur, name, mode):
    deep = Image.fromarray(np.asarray(scene().convert("L")) * np.uint16(16))
    (deep if mode == "I;16" else scene().convert(mode)).save(name)
    assert blur(name, "--out", "out")[0] == 0
    copy = Image.open(f"out/{name}")
    assert copy.mode == mode
    assert np.array_equal(np.asarray(copy)[:, 144:], np.asarray(Image.open(name))[:, 144:])
    assert not face_shows(copy)


def test_colour_of_16_bits_and_a_jpeg_without_its_end_are_copied_too(blur):
    cv2.imwrite("a.png", np.asarray(scene())[..., ::-1] * np.uint16(257))
    tifffile.imwrite("a.tif", np.asarray(scene(), np.float32) / 255, photometric="rgb")
    Path("a.jpg").write_bytes(encoded(scene(), quality=95)[:-2])
    assert blur("a.png", "a.tif", "a.jpg", "--out", "out")[0] == 0
    for copy in map(Image.open, Path("out").iterdir()):
        assert copy.getpixel((180, 60)) == pytest.approx((120, 130, 140), abs=2)
        assert not face_shows(copy)


@pytest.mark.parametrize("alpha", [0, 1])
@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif"])
def test_a_face_under_transparency_goes_too(blur, suffix, alpha):
    image = scene()
    image.putalpha(alpha)
    image.paste((9, 9, 9, 255), (150, 0, 192, 128))
    image.save(name := f"a{suffix}", lossless=True, exact=True)
    assert blur(name, "--out", "out")[0] == 0
    copy = Image.open(f"out/{name}")
    assert face_shows(Image.open(name)) and not face_shows(copy)
    assert copy.getchannel("A").tobytes() == image.getchannel("A").tobytes()


def test_a_face_that_is_drawn_in_the_alpha_channel_goes_too(blur):
    Image.merge("LA", [Image.new("L", (192, 128)), ImageOps.invert(scene().convert("L"))]).save("a.png")
    assert blur("a.png", "--out", "out")[0] == 0
    assert not face_shows(ImageOps.invert(Image.open("out/a.png").getchannel("A")))


def test_every_page_of_a_tiff_is_done_and_its_previews_go(blur):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(np.asarray(scene(0)), subifds=1, description="SECRET")
        file.write(np.asarray(scene(0).reduce(2)), subfiletype=1)
        file.write(np.asarray(scene(0).reduce(4)), subfiletype=1)
        file.write(np.asarray(scene(5).convert("L")), compression="zlib")
    assert blur("a.tif", "--out", "out")[0] == 0
    with tifffile.TiffFile("out/a.tif") as file:
        assert [(page.shape, page.subifds) for page in file.pages] == [((128, 192, 3), None), ((128, 192), None)]
        assert not any(face_shows(page.asarray(), number) for page, number in zip(file.pages, (0, 5), strict=True))
    assert b"SECRET" not in Path("out/a.tif").read_bytes()


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".avif"])
def test_every_frame_of_an_animation_is_done_and_keeps_its_time(blur, suffix):
    first, *others = (spoiled(scene(number), number) if number == 3 else scene(number) for number in range(6))
    first.save(name := f"a{suffix}", save_all=True, append_images=others, duration=[40, 80, 40, 60, 40, 100], loop=3)
    assert blur(name, "--out", "out")[0] == 0
    assert [duration for _, duration in frames_of(f"out/{name}")] == [40, 80, 40, 60, 40, 100]
    assert Image.open(f"out/{name}").info.get("loop") == Image.open(name).info.get("loop")
    assert [face_shows(image, number) for number, (image, _) in enumerate(frames_of(name))] == [True] * 6
    assert [face_shows(image, number) for number, (image, _) in enumerate(frames_of(f"out/{name}"))] == [False] * 6


def test_a_transparent_gif_leaves_no_trail(blur):
    images = [Image.new("RGBA", (40, 20)) for _ in range(3)]
    for number, image in enumerate(images):
        image.paste("red", (10 * number, 0, 10 * number + 10, 20))
    images[0].save("a.gif", save_all=True, append_images=images[1:], disposal=2)
    assert blur("a.gif", "--out", "out")[0] == 0
    copies = [one.convert("RGBA").getbbox() for one in ImageSequence.Iterator(Image.open("out/a.gif"))]
    assert copies == [image.getbbox() for image in images]


def test_a_turned_heic_photo_is_shown_as_before(blur):
    pillow_heif.from_pillow(scene().rotate(90, expand=True)).save("a.heic", exif=telling_exif(6))
    assert blur("a.heic", "--out", "out")[0] == 0
    source, copy = (pillow_heif.open_heif(name).to_pillow() for name in ("a.heic", "out/a.heic"))
    assert face_shows(source) and not face_shows(copy)
    assert abs(np.asarray(copy, int) - np.asarray(source))[:, 144:].max() < 8


def test_a_damaged_file_gives_a_whole_copy_or_an_error(blur):
    rng, small = np.random.default_rng(0), scene().reduce(4)
    Path("in").mkdir()
    for kind in ("jpeg", "png", "gif", "webp", "tiff", "bmp"):
        more = [small.rotate(9)] * (kind not in ("jpeg", "bmp"))
        content = encoded(small, kind, append_images=more, exif=telling_exif(6), icc_profile=PROFILE)
        for number in range(25):
            Path(f"in/{number}.{kind}").write_bytes(damaged(content, rng))
    status, _, messages = blur("in", "--out", "out", "--sheet", "s.png")
    copies = files_in("out")
    assert (status, len(copies) > 20) == (1, True)
    assert all((name in copies) != (f"in/{name}:" in messages) for name in files_in("in"))
    assert all(frames_of(f"out/{name}") for name in copies)


def test_an_apng_loses_its_default_image(blur):
    scene(9).save("a.png", save_all=True, append_images=[scene(0), scene(1)], default_image=True, duration=50)
    assert blur("a.png", "--out", "out")[0] == 0
    assert [face_shows(image, n) for n, (image, _) in enumerate(frames_of("out/a.png"))] == [False, False]


@pytest.mark.parametrize("angle", [25, -45, 70, 90, -90, 180])
def test_a_tilted_face_is_hidden(blur, angle):
    upright = ImageOps.expand(scene(6).resize((384, 256)), (0, 64), (120, 130, 140))
    upright.rotate(angle, Image.Resampling.BICUBIC).save("a.png")
    assert blur("a.png", "--out", "out")[0] == 0
    shown = [Image.open(name).rotate(-angle).crop((0, 64, 384, 320)).reduce(2) for name in ("a.png", "out/a.png")]
    assert [face_shows(image, 6) for image in shown] == [True, False]


@pytest.mark.parametrize("scale", [0.4, 8])
def test_a_small_or_huge_face_is_hidden(blur, scale):
    scene().resize((round(192 * scale), round(128 * scale))).save("a.png")
    assert blur("a.png", "--out", "out")[0] == 0
    assert [face_shows(Image.open(name).resize((192, 128))) for name in ("a.png", "out/a.png")] == [True, False]


def test_whatever_detect_finds_is_hidden(detector):
    """Some faces are found or missed by where the pyramid's levels fall."""
    search, count = Search(detector), 0
    for width in range(100, 400, 40):
        pixels = np.asarray(scene().resize((width, width * 2 // 3)))
        found, usual = search(pixels), detector(pixels)
        assert all(box in found.xyxy[found.class_id == HIDDEN].tolist() for box in usual.xyxy.tolist())
        count += len(usual)
    assert count


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (300, 2)])
def test_a_sliver_of_a_picture_is_copied(blur, size):
    Image.new("RGB", size, "red").save("a.png")
    assert blur("a.png", "--out", "out", "--sheet", "s.png")[0] == 0
    assert Image.open("out/a.png").size == size


def test_each_model_hides_its_own_objects(blur):
    image = scene().resize((384, 256))
    image.paste(Image.open(Path(__file__).parents[1] / "fixtures/objects.png").convert("RGB"), (200, 0))
    image.save("a.png")
    models = {"face": ["face"], "own": [Path(__file__).parents[1] / "fixtures/evolved_v1.hv"]}
    hidden = {}
    for name, own in (models | {"both": [*models["face"], *models["own"]]}).items():
        assert blur("a.png", "--out", name, "--style", "fill", *(f"--model={model}" for model in own))[0] == 0
        hidden[name] = ~np.asarray(Image.open(f"{name}/a.png")).any(axis=2)
    assert (hidden["face"] & ~hidden["own"]).any() and (hidden["own"] & ~hidden["face"]).any()
    assert np.array_equal(hidden["both"], hidden["face"] | hidden["own"])


def test_a_file_that_fails_leaves_nothing_and_the_rest_go_on(blur, photos):
    pages = encoded(scene(), "TIFF", save_all=True, append_images=[scene(1)])
    frames = encoded(scene(), "GIF", save_all=True, append_images=[scene(1)])
    bad = {"cut.jpg": encoded(scene())[:2000], "empty.png": b"", "cut.tif": pages[:-999], "cut.gif": frames[:-999]}
    bad |= {"icon.png": encoded(scene(), "ICO"), "raw.nef": encoded(scene(), "TIFF")}
    for name, content in bad.items():
        Path("photos", name).write_bytes(content)
    status, _, messages = blur("photos", "photos/raw.nef", "photos/missing.jpg", "--out", "out")
    assert status == 1
    assert all(f"photos/{name}: " in messages for name in [*bad, "missing.jpg"])
    assert "Left out 7 inputs" in messages
    assert [f"photos/{name}" for name in files_in("out")] == photos
    assert not list(Path("out").rglob(".*"))


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_no_spelling_or_link_lets_a_copy_replace_an_input(blur, photos, force):
    Path("link").symlink_to("photos")
    Path("kept").mkdir()
    scene().save("kept/a.jpg")
    Path("photos/z.jpg").symlink_to("../kept/a.jpg")
    before = files_in(".")
    for source, out in [("photos", "photos"), ("photos/a.jpg", "link"), ("photos/*.jpg", "."), ("photos", "kept")]:
        status, _, messages = blur(source, "--out", out, *force)
        assert (status, "holds the input" in messages) == (2, True)
    assert blur("-", "--out", "photos", *force, stdin=b"photos/a.jpg\n")[0] == 2
    assert blur("photos", "--out", "out", "--sheet", "photos/c.png", *force)[0] == 2
    assert files_in(".") == before
    Path("out").mkdir()
    Path("out/d").symlink_to("../photos/d")
    os.link("photos/a.jpg", "out/a.jpg")
    assert "a link leads out" in blur("photos", "--out", "out", *force)[2]
    assert before.items() <= files_in(".").items()


def test_only_unchanged_copies_are_replaced_and_other_files_are_pointed_out(blur, photos):
    assert [blur("photos", "--out", "photos/out")[0] for _ in range(2)] == [0, 0]
    assert len(files_in("photos/out")) == 6
    scene().save("photos/out/a.jpg")
    status, _, messages = blur("photos", "--out", "photos/out")
    assert (status, Path("photos/out/a.jpg").read_bytes()) == (1, encoded(scene()))
    assert (
        "add --force" in messages and "holds 1 file that this run did not write, such as photos/out/a.jpg" in messages
    )
    assert blur("photos", "--out", "photos/out", "--force")[0] == 0
    assert not face_shows(Image.open("photos/out/a.jpg"))


def test_namesakes_and_archives_each_get_a_copy_inside_the_folder(blur):
    for folder in "ab":
        Path(folder).mkdir()
        scene().save(f"{folder}/x.jpg")
        with zipfile.ZipFile(f"{folder}/z.zip", "w") as archive:
            archive.writestr("../../y.jpg", encoded(scene()))
    assert blur("a", "b", "a/x.jpg", "a/z.zip", "b/z.zip", "--out", "out")[0] == 0
    assert list(files_in("out")) == ["a/x.jpg", "b/x.jpg", "z.zip/000001-y-2.jpg", "z.zip/000001-y.jpg"]


def test_the_sheet_shows_what_was_not_hidden_and_nothing_that_was(blur):
    scene().save("a.png")
    Image.new("RGB", (99, 99)).save("b.png")
    assert "Nothing was found to hide in " in blur(".", "--out", "out", "--sheet", "s.png", *IN_DOUBT)[2]
    assert (np.ptp(np.asarray(Image.open("s.png")), axis=2) > 40).sum() > 2000  # The face is the only strong colour.
    assert blur(".", "--out", "out", "--sheet", "s.png", "--style", "fill", "--margin", 1)[0] == 0
    assert not (np.ptp(np.asarray(Image.open("s.png")), axis=2) > 40).any()
    assert list(files_in("out")) == ["a.png", "b.png"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "b.jpg"], "takes a folder"),
        (["--out", "out", "--sheet", "out/s.png"], "outside"),
        (["--out", "out", "--sheet", "s.html"], ".png"),
        (["--out", "out", "--threshold", "2"], "threshold"),
        (["--out", "out", "--margin", "-1"], "margin"),
        (["--out", "out", "--angles", "left"], "--angles"),
        (["--out", "out", "--style", "smudge"], "smudge"),
    ],
)
def test_wrong_usage_is_refused_before_any_work(blur, options, cause):
    scene().save("a.jpg")
    status, _, messages = blur("a.jpg", *options)
    assert (status, cause in messages, [path.name for path in Path().iterdir()]) == (2, True, ["a.jpg"])
