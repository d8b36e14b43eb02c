"""A copy of a video with the boxes drawn."""

from haarvest._batch.sources.inputs import Input
from haarvest._batch.video import Frame
from haarvest._cli.outputs.video_copy import VideoCopy, readable_frames
from haarvest._detection.detections import Detections


class DrawnVideo(VideoCopy):
    """Frames that were not scanned keep the boxes before them."""

    def __init__(self, video: Input, path: str, comment: str, threads: int) -> None:
        super().__init__(video, path, comment=comment)
        self._frames = readable_frames(video, threads)
        self._boxes = Detections([])

    def add(self, number: int, found: Detections) -> None:
        """Write the frames up to this one, which gets these boxes."""
        while not self.failure and (frame := next(self._frames, None)):
            if frame.number == number:
                self._boxes = found
            self._draw(frame)
            if frame.number == number:
                return

    def finish(self) -> None:
        self.add(-1, self._boxes)
        super().finish()

    def _draw(self, frame: Frame) -> None:
        with self._recording_failure():
            self.write(frame, self._boxes.draw(frame.pixels(grey=False)) if len(self._boxes) else None)
