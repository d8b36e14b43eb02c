"""Which tool wrote an XML, JSON or CSV file, judged by its content."""

from collections.abc import Callable
from typing import Any

from haarvest.datasets._entries import Entry
from haarvest.datasets._files import DatasetFiles
from haarvest.datasets._formats import NotLabelsError, label_studio, via
from haarvest.datasets._formats.coco import read_coco
from haarvest.datasets._formats.create_ml import read_create_ml
from haarvest.datasets._formats.cvat import read_cvat
from haarvest.datasets._formats.imglab import read_imglab
from haarvest.datasets._formats.labelme import read_labelme
from haarvest.datasets._formats.parsing import parse_json, parse_xml, records_with
from haarvest.datasets._formats.table import read_table
from haarvest.datasets._formats.voc import read_voc
from haarvest.errors import DataError

Reader = Callable[[DatasetFiles, str, Any], list[Entry]]

_BY_ROOT_TAG: dict[str, tuple[str, Reader]] = {
    "annotation": ("Pascal VOC", read_voc),
    "dataset": ("imglab", read_imglab),
    "annotations": ("CVAT", read_cvat),
}
_BY_COLUMN: dict[str, tuple[str, Reader]] = {
    via.SHAPE_COLUMN: ("VIA", via.read_via_rows),
    label_studio.SHORT_FORM_KEY: ("Label Studio", label_studio.read_label_studio_rows),
}


def read_xml(layout: DatasetFiles, file: str) -> list[Entry]:
    root = parse_xml(file, layout.storage.read(file))
    if root.tag not in _BY_ROOT_TAG:
        raise NotLabelsError(f"{file}: it starts with <{root.tag}>, so it is not Pascal VOC, imglab or CVAT")
    return _read_as(*_BY_ROOT_TAG[root.tag], layout, file, root)


def read_json(layout: DatasetFiles, file: str) -> list[Entry]:
    content = parse_json(file, layout.storage.read(file))
    return _read_as(*_json_format(file, content), layout, file, content)


def read_csv(layout: DatasetFiles, file: str) -> list[Entry]:
    text = layout.storage.text(file)
    try:
        return read_table(layout, file, text)
    except NotLabelsError:
        for column, (name, read) in _BY_COLUMN.items():
            if records := records_with(column, file, text):
                return _read_as(name, read, layout, file, records)
        raise


def _json_format(file: str, content: Any) -> tuple[str, Reader]:
    match content:
        case {"shapes": _}:
            return "LabelMe", read_labelme
        case {"images": _, "annotations": _} if not file.rpartition("/")[2].startswith("captions_"):
            return "COCO", read_coco
        case [{"data": dict(), "annotations": _}, *_]:
            return "Label Studio", label_studio.read_label_studio
        case list() if any(isinstance(one, dict) and label_studio.SHORT_FORM_KEY in one for one in content):
            return "Label Studio", label_studio.read_label_studio
        case [{"image": _, "annotations": _} | {"imagefilename": _}, *_]:
            return "Create ML", read_create_ml
        case {"_via_img_metadata": _}:
            return "VIA", via.read_via
        case dict() if any(isinstance(one, dict) and {"filename", "regions"} <= one.keys() for one in content.values()):
            return "VIA", via.read_via
    raise NotLabelsError(f"{file}: it is not the JSON of COCO, LabelMe, Label Studio, VIA or Create ML")


def _read_as(name: str, read: Reader, layout: DatasetFiles, file: str, content: Any) -> list[Entry]:
    try:
        return read(layout, file, content)
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        cause = f"an item has no {error}" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{file}: it is not laid out as {name}: {cause}") from None
