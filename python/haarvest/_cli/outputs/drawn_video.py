"""A copy of a video with the boxes drawn."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from haarvest._batch.sources.inputs import Input
from haarvest._batch.video import Frame
from haarvest._cli.outputs.tally import Drawing
from haarvest._cli.outputs.video_copy import VideoCopy, readable_frames
from haarvest._image.drawing import Pen

# These are the shares of red and blue in luma, by the numbers of ITU-T H.273. Any other matrix is taken as BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}
_BT601 = (0.299, 0.114)


class DrawnVideo(VideoCopy):
    """Frames that were not scanned keep the drawing before them. It goes straight on the YUV planes, for speed."""

    def __init__(self, video: Input, path: str, comment: str, threads: int) -> None:
        super().__init__(None if video.is_live else video, path, comment=comment)
        self._frames: Iterator[Frame] = readable_frames(video, threads)
        self._drawing: Drawing | None = None

    def add(self, number: int, drawing: Drawing, scanned: Frame | None) -> None:
        """Write the frames up to this one. If every frame comes as `scanned`, the video is not decoded again."""
        if scanned:
            self._frames = iter([scanned])
        while not self.failure and (frame := next(self._frames, None)):
            if frame.number == number:
                self._drawing = drawing
            self.write(frame)
            if frame.number == number:
                return

    def finish(self) -> None:
        while not self.failure and (frame := next(self._frames, None)):
            self.write(frame)
        super().finish()

    def _encodable(self, frame: Frame, changed: Any) -> Any:
        encoder = self._stream.codec_context
        if self._drawing and frame.size != (encoder.width, encoder.height):  # It is drawn on before it is resized.
            self._drawing(Pen(canvas := Image.fromarray(frame.pixels(grey=False)).convert("RGB")))
            return super()._encodable(frame, np.array(canvas))
        picture = super()._encodable(frame, changed)
        if self._drawing:
            picture.make_writable()  # The decoder may still need the original.
            planes = [
                np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))
                for plane in picture.planes
            ]
            layers = [Image.fromarray(plane).copy() for plane in planes]
            self._drawing(Pen(*layers, matrices=_to_yuv(*_LUMA_SHARES.get(picture.colorspace, _BT601))))
            for plane, layer in zip(planes, layers, strict=True):
                plane[:] = np.asarray(layer)
        return picture


def _to_yuv(red: float, blue: float) -> list[tuple[float, ...]]:
    """Return the weights of R, G, B and 1 in each plane, for video levels."""
    luma = np.array([red, 1 - red - blue, blue])
    u, v = ((0, 0, 1) - luma) / (1 - blue), ((1, 0, 0) - luma) / (1 - red)
    return [(*(row * span / 255).tolist(), zero) for row, span, zero in ((luma, 219, 16), (u, 112, 128), (v, 112, 128))]
