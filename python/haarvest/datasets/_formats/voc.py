"""Pascal VOC: an XML file for each picture, and lists of each part's pictures in ImageSets."""

from xml.etree.ElementTree import Element

from haarvest.datasets._entries import Box, Entry, parse_flag, parse_number, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._formats.parsing import location_of


def read_voc(layout: DatasetFiles, file: str, root: Element) -> list[Entry]:
    named = layout.own_image(root.findtext("filename") or root.findtext("path") or "", file)
    entry = Entry(named, file, file, part=layout.part_in_image_sets(file))
    entry.labelled_size = size_or_none(root.findtext("size/width"), root.findtext("size/height"))
    for thing in root.findall("object"):
        where = location_of(file, thing)
        with entry.reading_box(where):
            if not parse_flag(thing.findtext("deleted")):
                name, ignore = thing.findtext("name") or "", parse_flag(thing.findtext("difficult"))
                entry.boxes.append(Box(_corners(thing), name, where, ignore))
    return [entry]


def _corners(thing: Element) -> shapes.Corners:
    if (corners := thing.find("bndbox")) is not None:
        x1, y1, x2, y2 = (parse_number(corners.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
        # VOC counts pixels from 1 and includes the last. A box with no width stays so.
        return x1 - (0 < x1 != x2), y1 - (0 < y1 != y2), x2, y2
    if points := thing.findall("polygon/pt"):  # The web LabelMe's XML, which VOC grew from.
        return shapes.around(point.findtext(axis) for point in points for axis in "xy")
    raise KeyError("<bndbox>")
