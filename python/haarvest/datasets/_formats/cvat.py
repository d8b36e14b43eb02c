"""Read CVAT's own XML, for images and for video."""

from xml.etree.ElementTree import Element

from haarvest.datasets._entries import Box, Entry, empty_as_background, from_xywh, parse_flag, read_items, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._formats.parsing import location_of
from haarvest.datasets._splits import split_named


def read_cvat(files: DatasetFiles, file: str, root: Element) -> list[Entry]:
    order = [name.text or "" for name in root.findall("meta/*/labels/label/name")]
    tasks = {task.findtext("id"): task for task in root.iterfind("meta//task")}
    entries: dict[str, Entry] = {}
    groups: dict[str, dict[object, int]] = {}

    def entry_of(name: str, holder: Element) -> Entry:
        subset = holder.get("subset", "")
        path = f"{subset}/{name}" if subset else name
        if path not in entries:
            entry = entries[path] = Entry(path, file, location_of(file, holder), class_order=order)
            entry.split = split_named(subset) or files.split_of_file(file)
            entry.labelled_size = size_or_none(holder.get("width"), holder.get("height"))
            if holder.tag == "track":  # A video's size is given once.
                size = tasks.get(holder.get("task_id", ""), root).find(".//original_size")
                entry.labelled_size = (
                    None if size is None else size_or_none(size.findtext("width"), size.findtext("height"))
                )
        return entries[path]

    def add(entry: Entry, shape: Element, name: str) -> None:
        with entry.reading_box(where := location_of(file, shape)):
            marks = (one.text for one in shape.findall("attribute") if one.get("name") in ("ignore", "difficult"))
            box = Box(_corners(shape.tag, shape.attrib), name, where, any(map(parse_flag, marks)))
            is_piece = shape.tag in ("polygon", "mask") and shape.get("group_id", "0") != "0"
            group = shape.get("group_id") if is_piece else None
            shapes.add_to_group(entry.boxes, groups.setdefault(entry.image_name, {}), group, box)

    def read_image(_: str, image: Element) -> list[Entry]:
        entry = entry_of(image.attrib["name"], image)
        for shape in image:
            if shape.tag != "tag":
                add(entry, shape, shape.get("label", ""))
        return []

    def read_tracked(_: str, item: tuple[Element, Element]) -> list[Entry]:
        track, shape = item
        if shape.tag != "attribute" and not parse_flag(shape.get("outside")):
            add(entry_of(f"frame_{int(shape.attrib['frame']):06}", track), shape, track.get("label", ""))
        return []

    failures = read_items(file, ((location_of(file, image), image) for image in root.findall("image")), read_image)
    tracked = ((location_of(file, shape), (track, shape)) for track in root.findall("track") for shape in track)
    failures += read_items(file, tracked, read_tracked)
    return empty_as_background(list(entries.values())) + failures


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
