"""dlib's imglab: one XML file for all pictures."""

from xml.etree.ElementTree import Element

from haarvest.datasets.entries import Box, Entry, flag, from_xywh, size_or_none
from haarvest.datasets.formats.parsing import place_of
from haarvest.datasets.layout import Layout


def read_imglab(layout: Layout, file: str, root: Element) -> list[Entry]:
    entries, part = [], layout.part_of_file(file)
    for image in root.iter("image"):
        entries.append(entry := Entry(image.get("file", ""), file, place_of(file, image), part=part))
        entry.labelled_size = size_or_none(image.get("width"), image.get("height"))
        if not entry.picture:
            entry.problems.append(f"{entry.where}: the <image> names no file, so it is skipped")
        for box in image.findall("box"):
            where = place_of(file, box)
            with entry.reading_box(where):
                xyxy = from_xywh(box.attrib[key] for key in ("left", "top", "width", "height"))
                ignore = flag(box.get("ignore")) or flag(box.get("difficult"))
                entry.boxes.append(Box(xyxy, box.findtext("label") or "", where, ignore))
    return entries
