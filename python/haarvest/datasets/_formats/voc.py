"""Read Pascal VOC's XML file for one image, and its relatives from roLabelImg and the web LabelMe."""

import math
import re
from xml.etree.ElementTree import Element

from haarvest.datasets._entries import Box, Entry, parse_flag, parse_number, size_or_none
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import shapes
from haarvest.datasets._formats.parsing import location_of

_COORDINATE = re.compile(r"xmin|x\d?|cx|left|points")


def read_voc(files: DatasetFiles, file: str, root: Element) -> list[Entry]:
    named = files.own_image(root.findtext("filename") or root.findtext("path") or "", file)
    entry = Entry(named, file, file)
    # Label Studio gives a photo's stored size, but boxes in its upright pixels.
    if root.findtext("owner/name") != "Label Studio":
        entry.labelled_size = size_or_none(root.findtext("size/width"), root.findtext("size/height"))
    for element in root.iter("object"):
        with entry.reading_box(where := location_of(file, element)):
            if not parse_flag(element.findtext("deleted")):
                name, ignore = element.findtext("name") or "", parse_flag(element.findtext("difficult"))
                entry.boxes += [Box(xyxy, name, where, ignore) for xyxy in _boxes(element)]
    outside = [root]
    for element in outside:
        outside += [inner for inner in element if inner.tag != "object" and len(inner)]
        if any(_COORDINATE.fullmatch(inner.tag) for inner in element):
            entry.skip_box(location_of(file, element), f"its <{element.tag}> is in no <object>")
    return [entry]


def _boxes(element: Element) -> list[shapes.Corners]:
    if boxes := element.findall("bndbox"):
        return [_corners(box) for box in boxes]
    if (rotated := element.find("robndbox")) is not None:
        upright = shapes.from_centre(rotated.findtext(tag) for tag in ("cx", "cy", "w", "h"))
        return [shapes.around_rotated(upright, math.degrees(parse_number(rotated.findtext("angle"))))]
    if outline := [inner.text for inner in element.iterfind("polygon//*") if re.fullmatch(r"[xy]\d*", inner.tag)]:
        return [shapes.around(outline)]
    raise KeyError("<bndbox>")


def _corners(box: Element) -> shapes.Corners:
    x1, y1, x2, y2 = (parse_number(box.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
    # VOC counts pixels from 1 and includes the last. A box with no width stays so.
    return x1 - (0 < x1 != x2), y1 - (0 < y1 != y2), x2, y2
