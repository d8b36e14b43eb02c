"""Read the rows of one image's text file: YOLO's boxes, polygons and keypoints, and KITTI's objects."""

from collections.abc import Sequence

from haarvest.datasets._entries import Box, Entry, is_number, parse_number
from haarvest.datasets._formats.shapes import around, from_centre
from haarvest.datasets._formats.yolo_config import Config
from haarvest.datasets._storage import is_image_file

Lines = list[tuple[int, str]]

_MAX_CLASS = 100_000
_LARGEST_FRACTION = 2  # A box may stick out of its image.
_KITTI_LENGTHS = (15, 16)  # A score may follow the 15 fields.
_KEYPOINT_MARGIN = 0.1  # Keypoints may lie outside their box by this share of its side.


def has_label_rows(lines: Lines) -> bool:
    """Return whether any line is a class and four or more numbers."""
    rows = (_fields(text) for _, text in lines)
    return any(
        sum(map(is_number, row[1:])) >= 4 and not row[0].endswith(":") and not any(map(is_image_file, row))
        for row in rows
    )


def has_keypoint_rows(lines: Lines) -> bool:
    """Return whether most long rows are boxes with keypoints. One row cannot show it, as a few polygons fit too."""
    rows = [fields[1:] for _, text in lines if len(fields := _fields(text)) > 8 and all(map(is_number, fields[1:]))]
    votes = [len(row) % 2 == 0 and _are_keypoints([parse_number(field) for field in row], 2) for row in rows]
    return 2 * sum(votes) > len(votes)


def read_rows(entry: Entry, lines: Lines, config: Config) -> None:
    """Add the box of each line to the entry, or else a problem."""
    rows = [(f"{entry.file}, line {number}", _fields(text)) for number, text in lines]
    if any(_is_kitti(fields) for _, fields in rows):
        entry.format, entry.normalised = "KITTI", False
    for where, fields in rows:
        with entry.reading_box(where):
            if entry.format == "KITTI":
                entry.boxes.append(_kitti_box(fields, where, config.names))
                continue
            xyxy = _yolo_corners([parse_number(field) for field in fields[1:]], config.has_keypoints)
            try:
                entry.boxes.append(Box(xyxy, _class_name(fields[0], config.names), where))
            except ValueError as error:
                entry.ignore_box(xyxy, where, str(error))


def _fields(text: str) -> list[str]:
    fields = text.partition("#")[0].replace(";", " ").split()
    return fields[0].split(",") if len(fields) == 1 else [field.rstrip(",") for field in fields]


def _is_kitti(fields: list[str]) -> bool:
    """A KITTI row is a class, truncation, occlusion, an angle, the box's corners in pixels, and a 3D box."""
    if len(fields) < _KITTI_LENGTHS[0] or (len(fields) not in _KITTI_LENGTHS and is_number(fields[1])):
        return False
    numbers = _kitti_name_and_numbers(fields)[1]
    if len(numbers) < 7 or not all(map(is_number, numbers)):
        return False
    truncation, occlusion, _, _, _, right, bottom = map(parse_number, numbers[:7])
    return truncation <= 3 and occlusion in (-1, 0, 1, 2, 3) and min(right, bottom) > _LARGEST_FRACTION


def _kitti_name_and_numbers(fields: list[str]) -> tuple[str, list[str]]:
    """Converters keep the spaces in a name such as traffic light."""
    start = next((n for n in range(1, len(fields)) if is_number(fields[n])), len(fields))
    return " ".join(fields[:start]), fields[start:]


def _kitti_box(fields: list[str], where: str, names: Sequence[str]) -> Box:
    name, numbers = _kitti_name_and_numbers(fields)
    if len(numbers) + 1 not in _KITTI_LENGTHS:
        raise ValueError(f"it has {len(numbers)} numbers, where KITTI has 14 after the class")
    is_region = name.lower() == "dontcare"
    name = _class_name(name, names) if name.isdigit() else name
    return Box([parse_number(value) for value in numbers[3:7]], name, where, ignore=is_region, crowd=is_region)


def _yolo_corners(values: list[float], has_keypoints: bool) -> tuple[float, ...]:
    if len(values) < 4:
        raise ValueError("a line is a class and then centre x, centre y, width and height, or a polygon")
    # A fifth number is a confidence or a track. Each keypoint is x and y, and perhaps a visibility.
    is_box = len(values) <= 5 or has_keypoints or _has_visibilities(values)
    if max(values[:4] if is_box else values[: len(values) // 2 * 2]) > _LARGEST_FRACTION:
        raise ValueError("it is neither YOLO's class and fractions of the picture's size, nor KITTI's 15 fields")
    return from_centre(values[:4]) if is_box else around(values)


def _has_visibilities(values: list[float]) -> bool:
    if len(values) % 3 != 1:
        return False
    visibilities = set(values[6::3])
    if visibilities <= {0, 1, 2}:
        return bool(len(values) % 2) or 2 in visibilities or _are_keypoints(values, 3)
    return bool(len(values) % 2) and _are_keypoints(values, 3)


def _are_keypoints(values: list[float], step: int) -> bool:
    """Return whether the points after the first four numbers lie in the box that those make.

    As a polygon's second corner, the box's width and height would then be far from all the other corners.
    """
    x, y, width, height = values[:4]

    def is_inside(point: tuple[float, float]) -> bool:
        reach = 0.5 + _KEYPOINT_MARGIN
        return abs(point[0] - x) <= reach * width and abs(point[1] - y) <= reach * height

    points = [point for point in zip(values[4::step], values[5::step], strict=False) if max(point) > 0]
    is_box_inside = min(x - width / 2, y - height / 2) > -0.01 and max(x + width / 2, y + height / 2) < 1.01
    if not is_box_inside or not all(map(is_inside, points)):
        return False
    if step == 3 or not points:
        return True
    # A rotated rectangle's diagonals share their midpoint.
    is_rectangle = len(values) == 8 and all(
        abs(values[n] + values[n + 4] - values[n + 2] - values[n + 6]) < 0.01 for n in (0, 1)
    )
    return not is_rectangle and not is_inside((width, height))


def _class_name(field: str, names: Sequence[str]) -> str:
    if not is_number(field) and (field in names or not names):
        return field
    index = parse_number(field)
    if not index.is_integer() or not 0 <= index < (len(names) or _MAX_CLASS):
        raise ValueError(f"its class {field} is not a whole number from 0 to {(len(names) or _MAX_CLASS) - 1}")
    return names[int(index)] if names else str(int(index))
