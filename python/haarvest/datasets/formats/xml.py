"""Pascal VOC and dlib's imglab."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from haarvest.datasets.entries import Box, Entry, flag, from_xywh, number, size_or_none
from haarvest.datasets.formats import NotLabelsError
from haarvest.datasets.layout import Layout
from haarvest.datasets.storage import folder_of, stem_of
from haarvest.errors import DataError

_LINE = " line"  # No attribute can have this name.


class XmlReader:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._voc_parts: dict[str, dict[str, str]] = {}

    def __call__(self, file: str) -> list[Entry]:
        root = _parse(file, self.layout.storage.read(file))
        if root.tag == "annotation":
            return [self._voc(file, root)]
        if root.tag == "dataset":
            return [self._imglab(file, image) for image in root.iter("image")]
        raise NotLabelsError(f"{file}: it starts with <{root.tag}>, so it is neither Pascal VOC nor imglab")

    def _voc(self, file: str, root: Element) -> Entry:
        # Tools name the file after its picture, and renaming both leaves <filename> stale.
        named = (root.findtext("filename") or root.findtext("path") or "").strip()
        stem = stem_of(file)
        if not named or (stem_of(named.replace("\\", "/")) != stem and self.layout.has_picture(file)):
            named = stem
        home = folder_of(file)
        entry = Entry(named, file, file, part=(self._image_sets(home) or self._image_sets(folder_of(home))).get(stem))
        entry.labelled_size = size_or_none(root.findtext("size/width"), root.findtext("size/height"))
        for thing in root.findall("object"):
            where = f"{file}, line {thing.get(_LINE)}"
            with entry.reading_box(where):
                if (corners := thing.find("bndbox")) is None:
                    raise KeyError("<bndbox>")
                x1, y1, x2, y2 = (number(corners.findtext(tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
                # VOC counts pixels from 1 and includes the last. A box with no width stays so.
                xyxy = (x1 - (0 < x1 != x2), y1 - (0 < y1 != y2), x2, y2)
                entry.boxes.append(Box(xyxy, thing.findtext("name") or "", where, flag(thing.findtext("difficult"))))
        return entry

    def _image_sets(self, top: str) -> dict[str, str]:
        """The part of each picture that VOC's ImageSets/Main lists."""
        if top not in self._voc_parts:
            storage, parts = self.layout.storage, self._voc_parts.setdefault(top, {})
            for name, part in (("trainval", "train"), ("train", "train"), ("val", "val"), ("test", "test")):
                for folder in ("ImageSets", "ImageSets/Main"):
                    if storage.is_file(path := f"{top}/{folder}/{name}.txt"):
                        parts.update((line, part) for _, line in storage.lines(path))
        return self._voc_parts[top]

    def _imglab(self, file: str, image: Element) -> Entry:
        entry = Entry(image.get("file", ""), file, f"{file}, line {image.get(_LINE)}")
        entry.part = self.layout.part_of_file(file)
        entry.labelled_size = size_or_none(image.get("width"), image.get("height"))
        if not entry.picture:
            entry.problems.append(f"{entry.where}: the <image> names no file, so it is skipped")
        for box in image.findall("box"):
            where = f"{file}, line {box.get(_LINE)}"
            with entry.reading_box(where):
                xyxy = from_xywh(box.attrib[key] for key in ("left", "top", "width", "height"))
                ignore = flag(box.get("ignore")) or flag(box.get("difficult"))
                entry.boxes.append(Box(xyxy, box.findtext("label") or "", where, ignore))
        return entry


def _parse(file: str, content: bytes) -> Element:
    """The tree, with tags in lower case and each element's line."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes[_LINE] = str(parser.CurrentLineNumber + blank_lines)
        builder.start(tag.lower(), attributes)

    def refuse_entity(*_: object) -> None:
        raise ValueError("it declares entities, which labels never need")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, refuse_entity
    body = content.lstrip()
    blank_lines = content.count(b"\n", 0, len(content) - len(body))
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        raise DataError(
            f"{file}, line {error.lineno + blank_lines}: broken XML: {expat.ErrorString(error.code)}"
        ) from None
    except (ValueError, LookupError) as error:
        raise DataError(f"{file}: cannot be read: {error}") from None
    return builder.close()
