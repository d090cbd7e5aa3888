"""Prefect's server on an inherited socket. It stops when its parent does, however that ends."""

import os
import socket
import sys
import threading
from urllib.parse import urlsplit

import uvicorn
from filelock import FileLock
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from penchant.cli.server import collect_garbage_rarely, is_loopback

DEFAULTS = {
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


class SameOriginOnly:
    """Refuses requests from other sites' pages, which CORS alone would still carry out."""

    def __init__(self, app: ASGIApp, has_password: bool) -> None:
        self.app, self.has_password = app, has_password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or self._allows(Headers(scope=scope)):
            await self.app(scope, receive, send)
        else:
            await PlainTextResponse("Cross-origin requests are refused.", 403)(scope, receive, send)

    def _allows(self, headers: Headers) -> bool:
        host = headers.get("host", "")
        # Another site's name can be made to resolve to loopback.
        is_our_name = self.has_password or is_loopback(urlsplit(f"//{host}").hostname or "")
        return is_our_name and urlsplit(headers.get("origin", f"//{host}")).netloc == host


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        from prefect.settings import get_current_settings

        # Two first runs at once would both try to create the database.
        with FileLock(get_current_settings().home / "penchant-server.lock"):
            await super().startup(sockets)

    def stop_with_parent(self) -> None:
        os.read(sys.stdin.fileno(), 1)
        self.should_exit = True


def serve(listener: socket.socket, is_temporary: bool) -> None:
    os.environ.update(DEFAULTS | os.environ)
    from prefect.server.api.server import create_app
    from prefect.settings import get_current_settings

    has_password = bool(get_current_settings().server.api.auth_string)
    app = SameOriginOnly(create_app(ephemeral=is_temporary, final=True), has_password)
    server = Server(
        uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=3)
    )
    threading.Thread(target=server.stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    collect_garbage_rarely()
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2] == "temporary")
