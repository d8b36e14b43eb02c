"""Pictures to label, from a video."""

from pathlib import Path

from haarvest._batch.sources.inputs import Input
from haarvest._image.encoding import encoded
from haarvest._studio.adding import marked_stem
from haarvest._studio.folder import Folder
from haarvest._util.files import write_atomically
from haarvest._util.threads import thread_count
from haarvest._util.words import counted
from haarvest.errors import HaarvestError, OutputError, PictureError, cause_of

MOST_FRAMES = 1000


def grab_frames(folder: Folder, path: Path, name: str, seconds: float) -> str:
    """Save a frame every so many seconds in frames/, and say how it went."""
    from haarvest._batch.video import frames

    with path.open("rb") as file:
        stem = marked_stem(name, file.read(1 << 20))
    count, due, ending = 0, 0.0, ""
    try:
        for frame in frames(Input(name, str(path)), thread_count(None)):
            if frame.time + 1e-6 < due:
                continue
            if count == MOST_FRAMES:
                ending = " That is the most for one video; a longer gap would reach its end."
                break
            target = folder.path(f"frames/{stem}-{frame.number:06}.jpg")
            if not target.exists():
                write_atomically(target, encoded(frame.as_shown(frame.pixels(grey=False))))
            count, due = count + 1, frame.time + seconds
    except OutputError:
        raise
    except Exception as error:  # FFmpeg's errors are of many types.
        problem = error if isinstance(error, HaarvestError) else PictureError(f"cannot read {name}: {cause_of(error)}")
        if not count:
            raise problem from None
        ending = f" Note: {problem}."
    finally:
        folder.scan()
    return f"Grabbed {counted(count, 'frame')} into frames/.{ending}"
