"""The routes, and serving them on loopback."""

import mimetypes
import secrets
import socket
import threading
import webbrowser
from contextlib import closing, suppress
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from haarvest._studio.guard import Guard
from haarvest._studio.notices import route_warnings
from haarvest._studio.requests import route
from haarvest._studio.studio import UPLOAD_LIMITS, Studio
from haarvest._util.terminal import tell
from haarvest.errors import SettingError, cause_of


def application(studio: Studio, token: str) -> ASGIApp:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers refuse for a module.
    api = [
        route("GET", "/folder", studio.listing),
        route("GET", "/state/{since:int}", studio.state),
        route("GET", "/pictures/{number:int}/thumbnail", studio.thumbnail),
        route("GET", "/pictures/{number:int}/view", studio.view),
        route("GET", "/pictures/{number:int}/label", studio.label),
        route("POST", "/pictures/{number:int}/label", studio.edit),
        route("GET", "/pictures/{number:int}/proposals", studio.proposals),
        route("POST", "/pictures/{number:int}/look-alikes", studio.look_alikes),
        route("POST", "/pictures/{number:int}/test", studio.test),
        route("POST", "/classes", studio.name_class),
        route("POST", "/classes/delete", studio.delete_class),
        route("POST", "/model-labels", studio.label_by_model),
        route("POST", "/model-labels/stop", studio.stop_labelling),
        route("POST", "/model-labels/remove", studio.remove_model_labels),
        route("POST", "/export/{kind}", studio.export),
        route("POST", "/frames/{milliseconds:int}", studio.frames),
        route("POST", "/crops", studio.crops),
        route("GET", "/methods/{method}", studio.settings),
        route("POST", "/train", studio.train),
        route("POST", "/stop", studio.stop),
        route("GET", "/rounds/{run:int}/{first:int}", studio.rounds),
        route("GET", "/mistakes/{run:int}", studio.mistakes),
        route("POST", "/model", studio.open_model),
        route("POST", "/report", studio.evaluate),
        route("GET", "/report", studio.report),
        route("POST", "/save", studio.save),
        route("POST", "/upload/test", studio.test_upload, UPLOAD_LIMITS["picture"]),
        route("POST", "/upload/picture", studio.add_upload, UPLOAD_LIMITS["picture"]),
        route("POST", "/upload/model", studio.open_model, UPLOAD_LIMITS["model"]),
        route("POST", "/upload/frames/{milliseconds:int}", studio.frames, UPLOAD_LIMITS["video"]),
    ]
    page = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    return Guard(Starlette(routes=[Mount(f"/{token}/api", routes=api), Mount(f"/{token}", page)]), token)


def serve(folder: Path, port: int, browser: bool) -> None:
    """Serve until Ctrl-C. The address is the only line on standard output."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise SettingError(f"cannot listen on port {port}: {cause_of(error)}; leave out --port") from error
    # Connections inherit this. Without it, each small answer waits some 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    route_warnings()
    token = secrets.token_urlsafe(24)
    with listener, closing(Studio(folder)) as studio, suppress(KeyboardInterrupt):
        config = uvicorn.Config(
            application(studio, token),
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        tell("The studio is at this address. Labels are saved as you draw them; Ctrl-C ends it.")
        print(address, flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        uvicorn.Server(config).run([listener])
