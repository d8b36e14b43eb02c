"""From HTTP to a plain function and back: size limits, checked arguments, and errors as messages."""

import json
import tempfile
import unicodedata
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from haarvest._studio.label import Box
from haarvest._studio.models import ExistsError
from haarvest._studio.notices import message_of
from haarvest._util.validation import number
from haarvest.datasets._names import normalise_name
from haarvest.errors import HaarvestError, OutputError, SettingError

Arguments = dict[str, Any]

_MOST_JSON_BYTES = 4 << 20
_LONGEST_NAME = 200


class TooLargeError(HaarvestError):
    """A request is over its size limit."""


_STATUS: dict[type[Exception], int] = {ExistsError: 409, TooLargeError: 413, OutputError: 507}


def route(method: str, path: str, handle: Callable[[Arguments], Any], upload_limit: int = 0) -> Route:
    """`handle` runs on a thread. Its arguments are the query, the JSON body, the path's and an upload's `file`."""

    async def endpoint(request: Request) -> Response:
        try:
            arguments = {**request.query_params, **request.path_params}
            if upload_limit:
                with tempfile.TemporaryDirectory(prefix="haarvest-") as scratch:
                    upload = Path(scratch, "upload")
                    with upload.open("wb") as file:
                        async for chunk in _body(request, upload_limit):
                            file.write(chunk)
                    return await run_in_threadpool(respond, arguments | {"file": upload})
            body = b"".join([chunk async for chunk in _body(request, _MOST_JSON_BYTES)])
            return await run_in_threadpool(respond, _parsed(body) | arguments)
        except ClientDisconnect:
            return Response(status_code=400)
        except Exception as error:
            usual = 400 if isinstance(error, HaarvestError | OSError) else 500
            return _json({"error": message_of(error)}, _STATUS.get(type(error), usual))

    def respond(arguments: Arguments) -> Response:
        answer = handle(arguments)
        return answer if isinstance(answer, Response) else _json(answer)

    return Route(path, endpoint, methods=[method])


def given[Value](arguments: Any, name: str, kind: type[Value], default: Value | None = None) -> Value:
    value = arguments.get(name, default) if isinstance(arguments, dict) else None
    if not isinstance(value, kind):
        raise SettingError(f"the request needs {name}, as {kind.__name__}")
    return value


def class_name(text: str) -> str:
    name = normalise_name(text)
    if not 0 < len(name) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in text.strip()):
        raise SettingError(f"a class name is one line of 1 to {_LONGEST_NAME} characters")
    return name


def box_from(item: Any) -> Box:
    xyxy = tuple(round(number("each edge of a box", edge, -1e6, 1e6), 2) for edge in given(item, "xyxy", list))
    if len(xyxy) != 4 or min(xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]) < 0.99:
        raise SettingError("a box is x1, y1, x2, y2, and at least a pixel wide and high")
    name, ignore = given(item, "name", str), given(item, "ignore", bool, False)
    name = "" if ignore and not name else class_name(name)
    crowd, is_models = ignore and given(item, "crowd", bool, False), given(item, "model_labelled", bool, False)
    return Box(given(item, "id", str)[:64], xyxy, name, ignore, crowd, is_models)


async def _body(request: Request, limit: int) -> AsyncIterator[bytes]:
    error = TooLargeError(f"that is more than the limit of {limit >> 20} MB")
    if int(request.headers.get("content-length", 0)) > limit:
        raise error
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise error
        yield chunk


def _parsed(body: bytes) -> Arguments:
    try:
        return {**json.loads(body or b"{}")}
    except ValueError, TypeError, RecursionError:
        raise SettingError("the request is not a JSON object") from None


def _json(content: Any, status: int = 200) -> Response:
    # Starlette's own cannot encode file names that are not valid Unicode.
    return Response(json.dumps(content, separators=(",", ":")), status, media_type="application/json")
