"""Writes a Viola-Jones model in the XML format of OpenCV's `CascadeClassifier`."""

from collections.abc import Iterable
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from haarvest._detection.container import Arrays


def to_xml(arrays: Arrays) -> bytes:
    """Return the file's content, given the arrays of a cascade of stumps on upright Haar features."""
    splits = zip(arrays["nodes"][:, 2], arrays["thresholds"], arrays["leaves"].reshape(-1, 2), strict=True)
    stumps = (_item(internalNodes=_text(0, -1, *split), leafValues=_text(*leaves)) for *split, leaves in splits)
    stages = [
        _item(
            maxWeakCount=_text(size),
            stageThreshold=_text(reject_threshold),
            weakClassifiers=[next(stumps) for _ in range(size)],
        )
        for size, reject_threshold in zip(arrays["stage_sizes"], arrays["stage_thresholds"], strict=True)
    ]
    features = [
        _item(rects=[_element("_", _text(*rect, weight)) for rect, weight in zip(rects, weights, strict=True)][:used])
        for rects, weights in zip(arrays["rects"].reshape(-1, 3, 4), arrays["weights"], strict=True)
        for used in [3 if weights[2] else 2]
    ]
    cascade = _item(
        stageType="BOOST",
        featureType="HAAR",
        height=_text(arrays["window"][1]),
        width=_text(arrays["window"][0]),
        stageParams=[_element("maxWeakCount", _text(arrays["stage_sizes"].max()))],
        featureParams=[_element("maxCatCount", "0")],
        stageNum=_text(len(stages)),
        stages=stages,
        features=features,
    )
    cascade.tag, cascade.attrib = "cascade", {"type_id": "opencv-cascade-classifier"}
    root = _element("opencv_storage", [cascade])
    ElementTree.indent(root)
    return b'<?xml version="1.0"?>\n' + ElementTree.tostring(root) + b"\n"


def _text(*numbers: Any) -> str:
    """Nine digits give every float32 back exactly."""
    return " ".join(f"{number:.8e}" if isinstance(number, np.floating) else str(number) for number in numbers)


def _element(tag: str, content: str | Iterable[Element]) -> Element:
    element = Element(tag)
    if isinstance(content, str):
        element.text = content
    else:
        element.extend(content)
    return element


def _item(**fields: str | Iterable[Element]) -> Element:
    """Build an entry of a list, which OpenCV calls `_`."""
    return _element("_", [_element(tag, content) for tag, content in fields.items()])
