"""Recognise which tool wrote an XML, JSON or CSV file, from its content."""

from collections.abc import Callable
from typing import Any

from haarvest.datasets._entries import MALFORMED, Entry
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError, label_studio, via
from haarvest.datasets._formats.coco import read_coco
from haarvest.datasets._formats.create_ml import read_create_ml
from haarvest.datasets._formats.cvat import read_cvat
from haarvest.datasets._formats.edge_impulse import read_edge_impulse
from haarvest.datasets._formats.imglab import read_imglab
from haarvest.datasets._formats.labelme import read_labelme
from haarvest.datasets._formats.parsing import parse_json, parse_xml, records_with
from haarvest.datasets._formats.table import read_table
from haarvest.datasets._formats.voc import read_voc
from haarvest.datasets._storage import name_of_file, suffix_of
from haarvest.errors import DataError

Reader = Callable[[DatasetFiles, str, Any], list[Entry]]

_BY_COLUMN: dict[str, tuple[str, Reader]] = {
    via.SHAPE_COLUMN: ("VIA", via.read_via_rows),
    label_studio.SHORT_FORM_KEY: ("Label Studio", label_studio.read_label_studio_rows),
}


def read_xml(files: DatasetFiles, file: str) -> list[Entry]:
    root = parse_xml(file, files.storage.read(file))
    if root.tag == "annotations" and (root.find("image") is not None or root.find("track") is not None):
        return _read_as("CVAT", read_cvat, files, file, root)
    if root.tag == "dataset" and root.find(".//image") is not None:
        return _read_as("imglab", read_imglab, files, file, root)
    if root.tag == "annotation" or root.find("object/bndbox") is not None:
        return _read_as("Pascal VOC", read_voc, files, file, root)
    raise NotLabelsError(f"{file}: its <{root.tag}> is not that of Pascal VOC, imglab or CVAT")


def read_json(files: DatasetFiles, file: str) -> list[Entry]:
    text = files.storage.read(file)
    if suffix_of(file) != ".json" and b"{" not in text[:100]:
        raise NotLabelsError(f"{file}: it is not JSON")
    content = parse_json(file, text)
    return _read_as(*_json_format(file, content), files, file, content)


def read_text_table(files: DatasetFiles, file: str) -> list[Entry]:
    """Read a table that is not called .csv. Text that gives no box is something else, such as a README."""
    try:
        entries = read_csv(files, file)
    except DataError as error:
        raise NotLabelsError(str(error)) from None
    if not any(entry.boxes for entry in entries):
        raise NotLabelsError(f"{file}: none of its lines is a picture and a box")
    return entries


def read_csv(files: DatasetFiles, file: str) -> list[Entry]:
    text = files.storage.text(file)
    for column, (name, read) in _BY_COLUMN.items():
        if column in text[:100_000] and (records := records_with(column, file, text)):
            entries = _read_as(name, read, files, file, records)
            if name == "VIA" or any(entry.boxes for entry in entries):  # Other tables have an annotation_id too.
                return entries
    return read_table(files, file, text)


def _json_format(file: str, content: Any) -> tuple[str, Reader]:
    """One item that fits is enough, so that a bad first item does not hide the rest."""
    match content:
        case {"shapes": _}:
            return "LabelMe", read_labelme
        case {"images": _, "annotations": _} if not name_of_file(file).startswith("captions_"):
            return "COCO", read_coco
        case {"boundingBoxes": dict()} | {"version": _, "files": [{"path": _}, *_]}:
            return "Edge Impulse", read_edge_impulse
        case {"_via_img_metadata": _}:
            return "VIA", via.read_via
        case dict() if any(isinstance(one, dict) and {"filename", "regions"} <= one.keys() for one in content.values()):
            return "VIA", via.read_via
    for item in content if isinstance(content, list) else [content]:
        match item:
            case (
                {"data": dict(), "annotations": _} | {"data": dict(), "completions": _} | {"task": dict(), "result": _}
            ):
                return "Label Studio", label_studio.read_label_studio
            case dict() if label_studio.SHORT_FORM_KEY in item:
                return "Label Studio", label_studio.read_label_studio
            case {"image": str(), "annotations": _} | {"imagefilename": _}:
                return "Create ML", read_create_ml
            case {"filename": _, "regions": _}:
                return "VIA", via.read_via
    raise NotLabelsError(f"{file}: it is not the JSON of COCO, LabelMe, Label Studio, VIA, Create ML or Edge Impulse")


def _read_as(name: str, read: Reader, files: DatasetFiles, file: str, content: Any) -> list[Entry]:
    try:
        entries = read(files, file, content)
    except MALFORMED as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{file}: it is not laid out as {name}: {cause}") from None
    for entry in entries:
        entry.format = name
    return entries
