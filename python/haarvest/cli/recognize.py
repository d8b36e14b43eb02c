"""`haarvest recognize`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from haarvest.cli import FAILED
from haarvest.cli.arguments import check_output, parse_setting
from haarvest.errors import PictureError, SettingError
from haarvest.terminal import printable, tell

if TYPE_CHECKING:
    from haarvest.recognition import Recognizer

command = typer.Typer(no_args_is_help=True, help="Say whose face it is. For controlled pictures, not authentication.")

GalleryFile = Annotated[Path, typer.Argument(help="The gallery file.")]
People = Annotated[Path, typer.Argument(help="A folder or zip with a folder of pictures for each person.")]
Person = Annotated[str, typer.Argument(help="The person's name.")]
Pictures = Annotated[list[Path], typer.Argument(help="Pictures, or folders of them.")]
Threshold = Annotated[float | None, typer.Option(help="The confidence that a match needs, if not 0.5.")]


@command.command()
def fit(
    people: People,
    out: Annotated[Path, typer.Option(help="The gallery file to write.")],
    method: Annotated[str, typer.Option(help="auto, eigen, fisher or ftc.")] = "auto",
    settings: Annotated[list[str] | None, typer.Option("--set", help="A setting, such as components=50.")] = None,
    seed: Annotated[int | None, typer.Option(help="The seed of ftc.")] = None,
) -> None:
    """Make a gallery."""
    from haarvest.recognition import Recognizer

    check_output(out)
    seeded = {} if seed is None else {"seed": seed}
    _save(Recognizer(method, **dict(map(parse_setting, settings or [])), **seeded).fit(people), out)


@command.command()
def enroll(gallery: GalleryFile, name: Person, pictures: Pictures) -> None:
    """Add pictures of a new or a known person."""
    from haarvest.recognition.people import listed

    who = _load(gallery)
    _save(who.enroll(_known_as(who, name), [picture for path in pictures for picture in listed(path)]), gallery)


@command.command()
def forget(gallery: GalleryFile, name: Person) -> None:
    """Remove a person, and all that was learned from them."""
    who = _load(gallery)
    _save(who.forget(_known_as(who, name)), gallery)


@command.command()
def identify(
    gallery: GalleryFile,
    pictures: Pictures,
    threshold: Threshold = None,
    all_faces: Annotated[bool, typer.Option("--all-faces", help="Name every face, and give its box.")] = False,
) -> None:
    """Name each picture's face, as CSV. A stranger's name is empty."""
    from haarvest.batch.formats import csv_cell
    from haarvest.images import name_of
    from haarvest.recognition.people import listed

    who, failed = _load(gallery), False
    print("source,name,confidence" + (",x1,y1,x2,y2" if all_faces else ""))
    for picture in [picture for path in pictures for picture in listed(path)]:
        try:
            faces = who.recognize(picture, threshold) if all_faces else [who.identify(picture, threshold)]
        except PictureError as error:
            tell(f"error: {error}")
            failed = True
            continue
        if not faces:
            tell(f"note: no face was found in {name_of(picture)}")
        for face in faces:
            name, box = "" if face.name is None else str(face.name), getattr(face, "xyxy", ())
            cells = csv_cell(printable(name_of(picture)), "./"), csv_cell(printable(name))
            print(*cells, f"{face.confidence:.4f}", *(f"{edge:.1f}" for edge in box), sep=",")
    if failed:
        raise typer.Exit(FAILED)


@command.command()
def verify(gallery: GalleryFile, first: Path, second: Path, threshold: Threshold = None) -> None:
    """Say whether two pictures show the same person."""
    verdict = _load(gallery).verify(first, second, threshold)
    print(f"{'same' if verdict.same else 'different'} {verdict.confidence:.4f}")


@command.command()
def evaluate(
    gallery: GalleryFile,
    people: People,
    report: Annotated[Path | None, typer.Option(help="Write the full report to this HTML file.")] = None,
    threshold: Threshold = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure a gallery on other pictures. People who are not in it count as strangers."""
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise SettingError(f"--report writes an HTML page, so its name must end in .html, unlike {report}")
    result = _load(gallery).evaluate(people, threshold=threshold)
    print(json.dumps(result.to_dict(), indent=2) if as_json else result)
    if report:
        result.save(report)
        tell(f"Wrote {report}")


def _load(gallery: Path) -> "Recognizer":
    from haarvest.recognition import Recognizer

    return Recognizer.load(gallery)


def _save(who: "Recognizer", gallery: Path) -> None:
    who.save(gallery)
    tell(f"Wrote {gallery}, which knows {len(who.names)} {'person' if len(who.names) == 1 else 'people'}")


def _known_as(who: "Recognizer", name: str) -> str | int:
    """A gallery that was made in Python may have numbers for names."""
    return next((known for known in who.names if str(known) == name), name)
