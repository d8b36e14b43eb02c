"""Boxes as the rows of a YOLO label file, for `haarvest detect` and the studio's export."""

from haarvest._detection.detections import Detections


def yolo_text(found: Detections, width: int, height: int) -> str:
    return "".join(
        f"{class_id} {(x1 + x2) / 2 / width:.6f} {(y1 + y2) / 2 / height:.6f} "
        f"{(x2 - x1) / width:.6f} {(y2 - y1) / height:.6f}\n"
        for (x1, y1, x2, y2), class_id in zip(found.xyxy.tolist(), found.class_id.tolist(), strict=True)
    )
