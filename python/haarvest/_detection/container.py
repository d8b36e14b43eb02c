"""The model file: an uncompressed zip of a JSON header and NumPy arrays, read without pickle."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haarvest.errors import ModelError, cause_of

Arrays = Mapping[str, NDArray[Any]]

FORMAT_VERSION = 1
MAGIC = b"PK\x03\x04"
_HEADER = "haarvest.json"


def pack(header: Mapping[str, Any], arrays: Arrays) -> bytes:
    """Return the file's content. The same header and arrays always give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"format": FORMAT_VERSION, **header}, allow_nan=False))
        for key, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{key}.npy"), "w") as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)
    return content.getvalue()


def unpack(content: bytes, name: str) -> tuple[dict[str, Any], Arrays]:
    """Return the header and read-only arrays of the model file called `name`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = archive.infolist()
            if _HEADER not in archive.namelist():
                raise ModelError(f"cannot load {name}: it is a zip file, but not a haarvest model")
            if any(m.compress_type for m in members) or sum(m.compress_size for m in members) > len(content):
                raise ValueError("its parts are compressed or overlap")
            header = json.loads(archive.read(_HEADER), parse_float=_finite, parse_constant=_finite)
            if (version := header.pop("format")) > FORMAT_VERSION:
                raise ModelError(
                    f"cannot load {name}: it has format version {version}, from a later haarvest, "
                    f"and this one reads up to {FORMAT_VERSION}; upgrade haarvest"
                )
            parts = [m for m in members if m.filename != _HEADER]
            return header, {m.filename.removesuffix(".npy"): _read_array(archive.read(m)) for m in parts}
    except ModelError:
        raise
    except Exception as error:  # zipfile, json and NumPy raise many types on damaged files.
        raise damaged(name, error) from error


def damaged(name: str, error: Exception) -> ModelError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else cause_of(error)
    return ModelError(f"cannot load {name}: the file is damaged or cut short ({cause})")


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"its header holds the number {text[:20]}")
    return number


def _read_array(content: bytes) -> NDArray[Any]:
    # `np.load` would first allocate whatever size the header claims.
    stream = io.BytesIO(content)
    np.lib.format.read_magic(stream)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
    if fortran_order or dtype.kind not in "biuf":
        raise ValueError(f"an array holds {dtype}, or is not in C order")
    return np.frombuffer(stream.read(), dtype).reshape(shape)
