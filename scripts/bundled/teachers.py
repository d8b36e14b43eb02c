"""Larger models that label the photos. Their labels are kept on disk, since making them takes minutes."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bundled.photos import Photo
from haarvest._detection.boxes import iou

Labels = NDArray[np.float32]
"""Each row has x1, y1, x2 and y2 in shares of the photo's width and height, and then a confidence."""
Teacher = Callable[[Image.Image], Labels]

YUNET = "libfacedetection.train/onnx/yunet_n_dynamic.onnx"
DETR = "facebook/detr-resnet-50"
_LEAST_CONFIDENCE = 0.25
_YUNET_STRIDES, _YUNET_NMS_IOU = (8, 16, 32), 0.3


class YuNet:
    """Finds faces on one thread of onnxruntime."""

    def __init__(self, path: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(path, options)
        self._names = [f"{kind}_{stride}" for stride in _YUNET_STRIDES for kind in ("cls", "obj", "bbox")]

    def __call__(self, image: Image.Image) -> Labels:
        return self.find(np.asarray(image))

    def find(self, rgb: NDArray[np.uint8], least: float = _LEAST_CONFIDENCE) -> Labels:
        height, width = rgb.shape[:2]
        padded = np.zeros((1, 3, -(-height // 32) * 32, -(-width // 32) * 32), np.float32)
        padded[0, :, :height, :width] = rgb.transpose(2, 0, 1)[::-1]
        outputs, found = self._session.run(self._names, {"input": padded}), []
        for level, stride in enumerate(_YUNET_STRIDES):
            classes, objects, boxes = (one[0] for one in outputs[3 * level : 3 * level + 3])
            confidence = np.sqrt(classes[:, 0] * objects[:, 0])
            rows, columns = np.divmod(cells := np.flatnonzero(confidence >= least), padded.shape[3] // stride)
            centres, halves = np.c_[columns, rows] + boxes[cells, :2], np.exp(boxes[cells, 2:]) / 2
            found.append(np.c_[np.c_[centres - halves, centres + halves] * stride, confidence[cells]])
        rows = np.vstack(found)
        rows = rows[np.argsort(-rows[:, 4])]
        overlaps, kept = iou(rows[:, :4], rows[:, :4]) > _YUNET_NMS_IOU, []
        for index in range(len(rows)):
            if not overlaps[index, kept].any():
                kept.append(index)
        return (rows[kept] / (width, height, width, height, 1)).astype(np.float32)


def detr_people() -> Teacher:
    """Return a teacher that finds people. It sees each photo at its own size, which is far quicker than enlarged."""
    import torch
    from transformers import DetrForObjectDetection

    model = DetrForObjectDetection.from_pretrained(DETR).eval().to(memory_format=torch.channels_last)
    person, mean, deviation = model.config.label2id["person"], (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

    @torch.inference_mode()
    def find(image: Image.Image) -> Labels:
        pixels = ((np.asarray(image) / 255 - mean) / deviation).astype(np.float32)
        outputs = model(torch.from_numpy(pixels)[None].permute(0, 3, 1, 2))
        confidence, xywh = outputs.logits[0].softmax(1)[:, person].numpy(), outputs.pred_boxes[0].numpy()
        rows = np.c_[xywh[:, :2] - xywh[:, 2:] / 2, xywh[:, :2] + xywh[:, 2:] / 2, confidence]
        return rows[confidence >= _LEAST_CONFIDENCE]

    return find


def labelled_by(make_teacher: Callable[[], Teacher], photos: Sequence[Photo], cache: Path) -> list[Labels]:
    """Return each photo's labels. Those that the cache lacks are made and added to it, a line each."""
    known = dict(map(json.loads, cache.read_text().splitlines())) if cache.exists() else {}
    if missing := [photo for photo in photos if photo.name not in known]:
        teacher = make_teacher()
        with cache.open("a") as file:
            for photo in missing:
                known[photo.name] = teacher(photo.open()).astype(float).round(4).tolist()
                print(json.dumps([photo.name, known[photo.name]]), file=file, flush=True)
    return [np.array(known[photo.name], np.float32).reshape(-1, 5) for photo in photos]
