"""Pictures as the bytes of a file, made quickly."""

import io

from PIL import Image


def encoded(image: Image.Image, kind: str = "jpeg", comment: str = "") -> bytes:
    """Encode an image as "jpeg" or "png", favouring speed over size."""
    file, metadata = io.BytesIO(), None
    if comment and kind == "png":
        from PIL.PngImagePlugin import PngInfo

        metadata = PngInfo()
        metadata.add_text("Comment", comment)
    image.save(file, kind, quality=92, comment=comment, compress_level=1, pnginfo=metadata)
    return file.getvalue()
