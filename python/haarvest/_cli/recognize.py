"""`haarvest recognize`."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from glob import glob
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from haarvest._cli import FAILED
from haarvest._cli.arguments import Force, parse_setting, report_file
from haarvest._util.files import OutputFile, locked
from haarvest._util.terminal import printable, tell
from haarvest.errors import PictureError

if TYPE_CHECKING:
    from haarvest.recognition import Recognizer

command = typer.Typer(no_args_is_help=True, help="Say whose face it is. For controlled pictures, not authentication.")

GalleryFile = Annotated[Path, typer.Argument(help="The file of known people that fit wrote.")]
People = Annotated[Path, typer.Argument(help="A folder or zip with a folder of pictures for each person.")]
Person = Annotated[str, typer.Argument(help="The person's name.")]
ImageFiles = Annotated[list[Path], typer.Argument(help="Pictures, or folders of them.")]
Threshold = Annotated[float | None, typer.Option(help="The confidence that a match needs, if not 0.5.")]


@command.command()
def fit(
    people: People,
    out: Annotated[Path, typer.Option(help="The gallery file to write, such as staff.hv.")],
    method: Annotated[str, typer.Option(help="One of those that haarvest recognize --help lists.")] = "auto",
    settings: Annotated[list[str] | None, typer.Option("--set", help="A setting, such as components=50.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of the method ftc.")] = None,
    force: Force = False,
) -> None:
    """Learn the people in a folder, and save them as a gallery file."""
    from haarvest.recognition import Recognizer

    # `enroll` and `forget` save without the checksum, so fitting again never undoes them.
    output = OutputFile(out, "gallery", force)
    seeded: dict[str, Any] = {} if seed is None else {"seed": seed}
    who = Recognizer(method, **dict(map(parse_setting, settings or [])), **seeded).fit(people)
    output.write(who.to_bytes())
    _tell_size(who, out)


@command.command()
def enroll(gallery: GalleryFile, name: Person, images: ImageFiles) -> None:
    """Add pictures of a new or a known person."""
    with _changing(gallery) as who:
        who.enroll(_known_as(who, name), _listed(images))


@command.command()
def forget(gallery: GalleryFile, name: Person) -> None:
    """Remove a person, and all that was learned from them."""
    with _changing(gallery) as who:
        who.forget(_known_as(who, name))


@command.command()
def identify(
    gallery: GalleryFile,
    images: ImageFiles,
    threshold: Threshold = None,
    all_faces: Annotated[bool, typer.Option("--all-faces", help="Name every face, and give its box.")] = False,
) -> None:
    """Name each picture's face, as CSV. A stranger's name is empty."""
    from haarvest._cli.outputs.formats import csv_cell
    from haarvest._image.reading import name_of

    who, failed = _load(gallery), False
    print("source,name,confidence" + (",x1,y1,x2,y2" if all_faces else ""))
    for image in _listed(images):
        try:
            faces = (
                who.recognize(image, threshold=threshold) if all_faces else [who.identify(image, threshold=threshold)]
            )
        except PictureError as error:
            tell(f"error: {error}")
            failed = True
            continue
        if not faces:
            tell(f"note: no face was found in {name_of(image)}")
        for face in faces:
            name, box = "" if face.name is None else str(face.name), getattr(face, "xyxy", ())
            cells = csv_cell(printable(name_of(image)), "./"), csv_cell(printable(name))
            print(*cells, f"{face.confidence:.4f}", *(f"{edge:.1f}" for edge in box), sep=",")
    if failed:
        raise typer.Exit(FAILED)


@command.command()
def verify(gallery: GalleryFile, first: Path, second: Path, threshold: Threshold = None) -> None:
    """Say whether two pictures show the same person."""
    verdict = _load(gallery).verify(first, second, threshold=threshold)
    print(f"{'same' if verdict.same else 'different'} {verdict.confidence:.4f}")


@command.command()
def evaluate(
    gallery: GalleryFile,
    people: People,
    report: Annotated[Path | None, typer.Option(help="Write the full report to this HTML file.")] = None,
    threshold: Threshold = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    force: Force = False,
) -> None:
    """Measure a gallery on other pictures. People who are not in it count as strangers."""
    output = report_file(report, force)
    result = _load(gallery).evaluate(people, threshold=threshold)
    print(json.dumps(result.to_dict(), indent=2) if as_json else printable(str(result)))
    if output:
        output.write(result.to_html().encode())
        tell(f"Wrote {report}")


def _load(gallery: Path) -> Recognizer:
    from haarvest.recognition import Recognizer

    return Recognizer.load(gallery)


@contextmanager
def _changing(gallery: Path) -> Iterator[Recognizer]:
    """Commands that change one gallery take turns, so that none undoes another."""
    if not os.path.exists(os.path.expanduser(gallery)):  # noqa: PTH110, PTH111
        _load(gallery)  # It names the cause, before the lock would make a mistyped folder.
    with locked(gallery):
        yield (who := _load(gallery))
        who.save(gallery)
    _tell_size(who, gallery)


def _listed(paths: list[Path]) -> list[Any]:
    """List the images of files, folders and wildcards, which a Windows shell does not expand."""
    from haarvest.recognition import list_images

    named = (os.path.expanduser(path) for path in paths)  # noqa: PTH111
    matches = ([name] if os.path.lexists(name) else sorted(glob(name)) or [name] for name in named)  # noqa: PTH207
    return [image for names in matches for name in names for image in list_images(Path(name))]


def _tell_size(who: Recognizer, gallery: Path) -> None:
    tell(f"Wrote {gallery}, which knows {len(who.names)} {'person' if len(who.names) == 1 else 'people'}")


def _known_as(who: Recognizer, name: str) -> str | int:
    """A gallery that was made in Python may have numbers for names."""
    return next((known for known in who.names if str(known) == name), name)
