"""CVAT's own XML, for images and for video."""

from xml.etree.ElementTree import Element

from haarvest.datasets._entries import Box, Entry, empty_as_background, from_xywh, parse_flag, size_or_none
from haarvest.datasets._files import DatasetFiles, split_named
from haarvest.datasets._formats import shapes
from haarvest.datasets._formats.parsing import location_of


def read_cvat(layout: DatasetFiles, file: str, root: Element) -> list[Entry]:
    order = [name.text or "" for name in root.findall("meta/*/labels/label/name")]
    entries: dict[str, Entry] = {}

    def entry_of(name: str, holder: Element) -> Entry:
        subset = holder.get("subset", "")
        picture = f"{subset}/{name}" if subset else name
        if picture not in entries:
            entry = entries[picture] = Entry(picture, file, location_of(file, holder), class_order=order)
            entry.part = split_named(subset) or layout.split_of_file(file)
            entry.labelled_size = size_or_none(holder.get("width"), holder.get("height"))
        return entries[picture]

    for image in root.findall("image"):
        entry = entry_of(image.attrib["name"], image)
        for shape in image:
            if shape.tag != "tag":
                _add(entry, shape, shape.get("label", ""))
    for track in root.findall("track"):
        for shape in track:
            if not parse_flag(shape.get("outside")):
                _add(entry_of(f"frame_{int(shape.attrib['frame']):06}", track), shape, track.get("label", ""))
    return empty_as_background(list(entries.values()))


def _add(entry: Entry, shape: Element, name: str) -> None:
    where = location_of(entry.file, shape)
    with entry.reading_box(where):
        ignore = any(
            parse_flag(one.text) for one in shape.findall("attribute") if one.get("name") in ("ignore", "difficult")
        )
        entry.boxes.append(Box(_corners(shape.tag, shape.attrib), name, where, ignore))


def _corners(kind: str, values: dict[str, str]) -> shapes.Corners:
    match kind:
        case "box":
            return shapes.around_rotated((values[key] for key in ("xtl", "ytl", "xbr", "ybr")), values.get("rotation"))
        case "ellipse":
            return shapes.around_ellipse((values[key] for key in ("cx", "cy", "rx", "ry")), values.get("rotation"))
        case "polygon":
            return shapes.around(values["points"].replace(";", ",").split(","))
        case "mask":
            return from_xywh(values[key] for key in ("left", "top", "width", "height"))
    raise shapes.no_box(kind)
