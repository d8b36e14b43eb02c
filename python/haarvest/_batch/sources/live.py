"""Cameras and streams, which never end: telling them from files, and opening them."""

import os
import re
import sys
import time
from typing import Any

from haarvest._batch.sources.inputs import ARCHIVE_ENDINGS, MEDIA_SUFFIXES, Input, Live, suffix_of
from haarvest._batch.sources.urls import escaped, stream_name
from haarvest._util.extras import needing

NOT_ALONE = "it is live and never ends, so it must be the only source of `haarvest detect` or `Detector.batch`"
SILENCE_SECONDS = 10.0
_CAMERA = re.compile(r"(?:/dev/video)?([0-9]{1,2})")
_STREAM = re.compile(r"(rtsp|rtmp)s?://|(srt|udp)://", re.IGNORECASE)
_WEB = re.compile(r"https?://", re.IGNORECASE)
_FILE_SUFFIXES = MEDIA_SUFFIXES - {".mjpeg"}
# FFmpeg would otherwise watch a stream for seconds to learn its frame rate.
_QUICK_START = {"analyzeduration": "200000", "fpsprobesize": "0"}


def connect(live: Live) -> Any:
    """Return the PyAV container, which the caller must close."""
    with needing("video", f"reading {live.name}"):
        import av
    if (container := live.opened) is not None:
        live.opened = None
        return container
    if isinstance(live.address, int):
        device, kind, options = _camera(live.address)
    else:
        scheme, _, rest = escaped(live.address).partition(":")
        device, kind = f"{scheme.lower()}:{rest}", None
        # Over UDP, lost packets smear the picture.
        options = {"format_whitelist": "mpjpeg"} if _WEB.match(device) else {"rtsp_flags": "prefer_tcp"}
    return av.open(device, "r", kind, container_options=_QUICK_START | options, timeout=SILENCE_SECONDS)


def live_name(name: str) -> str | None:
    """Return what to call a source whose name alone shows it to be live."""
    return None if (address := _address_in(name)) is None else _live(address).name


def live_input(sources: Any) -> Input | None:
    """Return the input if the sources are one camera or stream. A web URL with no file's suffix is asked what it is."""
    source = sources[0] if isinstance(sources, list | tuple) and len(sources) == 1 else sources
    if type(source) is int:
        live = _live(source)
    elif not isinstance(source, str):
        return None
    elif (address := _address_in(source)) is not None:
        live = _live(address)
    elif not _may_be_mjpeg(source):
        return None
    else:
        live = _live(source)
        try:
            live.opened = connect(live)
        except Exception:  # The URL is then read as a file, which reports the cause if that fails too.
            return None
    # What was recorded cannot be recorded again, so each run's files have names of their own.
    place = re.sub(r"\W+", "-", re.sub(r"^\w+://|[/?#].*", "", live.name))
    return Input(live.name, live, ".mp4", f"{place}_{time.strftime('%Y%m%d-%H%M%S')}")


def _live(address: int | str) -> Live:
    return Live(f"camera {address}" if isinstance(address, int) else stream_name(address), address)


def _address_in(name: str) -> int | str | None:
    if (camera := _CAMERA.fullmatch(name)) and (name.startswith("/") or not os.path.lexists(name)):
        return int(camera[1])
    return name if _STREAM.match(name) else None


def _may_be_mjpeg(name: str) -> bool:
    path = re.split("[?#]", escaped(name))[0].lower() if _WEB.match(name) else ""
    return bool(path) and suffix_of(path) not in _FILE_SUFFIXES and not path.endswith(ARCHIVE_ENDINGS)


def _camera(number: int) -> tuple[str, str, dict[str, str]]:
    """Return the device, FFmpeg's name for its driver, and the driver's options."""
    system: str = sys.platform
    if system == "darwin":  # The driver's default rate is one that Apple's cameras refuse.
        return f"{number}:none", "avfoundation", {"framerate": "30"}
    if system != "win32":
        return f"/dev/video{number}", "v4l2", {}
    from av.device import enumerate_input_devices

    cameras = [device for device in enumerate_input_devices("dshow") if "video" in device.media_types]
    if not 0 <= number < len(cameras):
        raise OSError("there is no camera of that number")
    return f"video={cameras[number].name}", "dshow", {}
