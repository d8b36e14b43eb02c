"""A picture from elsewhere, copied into the folder so that it can be labelled."""

import hashlib
import re
from pathlib import Path

from haarvest._image.encoding import encoded
from haarvest._image.reading import to_pillow
from haarvest._studio.folder import Folder
from haarvest._util.files import write_atomically
from haarvest.datasets._storage import is_image_file, suffix_of


def add_image(folder: Folder, path: Path, name: str) -> int:
    """Copy the image into added/, unless it is there already, and return its number."""
    image = to_pillow(path, name=name)
    content, suffix = (path.read_bytes(), suffix_of(name)) if is_image_file(name) else (encoded(image, "png"), ".png")
    target = f"added/{marked_stem(name, content)}{suffix}"
    if not folder.path(target).exists():
        write_atomically(folder.path(target), content)
    folder.scan()
    return folder.numbers[target]


def marked_stem(name: str, content: bytes) -> str:
    """Two files of one name must get different stems, or one's labels would land on the other."""
    return f"{re.sub(r'[^\w-]+', '_', Path(name).stem)[:50]}-{hashlib.sha256(content).hexdigest()[:6]}"
