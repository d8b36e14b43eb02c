"""Read the XML file of dlib's imglab, which labels many images."""

from xml.etree.ElementTree import Element

from haarvest.datasets._entries import Box, Entry, from_xywh, parse_flag, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats.parsing import location_of


def read_imglab(files: DatasetFiles, file: str, root: Element) -> list[Entry]:
    entries, split = [], files.split_of_file(file)
    for image in root.iter("image"):
        entries.append(entry := Entry(image.get("file", ""), file, location_of(file, image), split=split))
        entry.labelled_size = size_or_none(image.get("width"), image.get("height"))
        if not entry.image_name:
            entry.problems.append(f"{entry.where}: the <image> names no file, so it is skipped")
            entry.incomplete = True
        for box in image.findall("box"):
            where = location_of(file, box)
            with entry.reading_box(where):
                xyxy = from_xywh(box.attrib[key] for key in ("left", "top", "width", "height"))
                ignore = parse_flag(box.get("ignore")) or parse_flag(box.get("difficult"))
                entry.boxes.append(Box(xyxy, box.findtext("label") or "", where, ignore))
    return entries
