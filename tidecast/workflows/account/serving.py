"""The live page's server. Only this machine can reach it, and it only reads."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from tidecast.analysis.dashboard import contents, render_dashboard
from tidecast.engine.journal.reading import snapshot
from tidecast.engine.journal.store import open_journal
from tidecast.errors import TidecastError, needing
from tidecast.workflows.account.status import Watch, equity_curve

with needing("The page", "fastapi", "uvicorn"):
    import uvicorn
    from fastapi import FastAPI
    from fastapi.middleware.trustedhost import TrustedHostMiddleware
    from fastapi.responses import HTMLResponse, JSONResponse

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'none'; connect-src 'self'; img-src data:; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'",
}


def application(folder: Path) -> FastAPI:
    app, page = FastAPI(openapi_url=None), render_dashboard(folder.resolve().name)
    watch, turn = Watch(), threading.Lock()
    # Any web site can point its own name at 127.0.0.1, and would then be allowed to read the answer.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])

    @app.get("/")
    def shell() -> HTMLResponse:
        return HTMLResponse(page, headers=HEADERS)

    @app.get("/contents")
    def look() -> JSONResponse:
        view: dict[str, Any]
        try:
            with turn, snapshot(folder) as journal:
                status = watch.status(journal)
                view = contents(status, equity_curve(journal, status))
        except TidecastError as error:
            view = {"error": str(error)}
        return JSONResponse(view, 503 if "error" in view else 200, HEADERS)

    return app


def serve(account: str | os.PathLike[str], port: int, on_ready: Callable[[str, uvicorn.Server], None]) -> None:
    """Until Ctrl-C. `on_ready` is told the page's address, and the server. Port 0 is any that is free."""
    with open_journal(Path(account)):
        config = uvicorn.Config(application(Path(account)), log_level="warning", lifespan="off", ws="none")
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise TidecastError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    with closing(listener):
        on_ready(f"http://{LOOPBACK}:{listener.getsockname()[1]}/", server := uvicorn.Server(config))
        server.run([listener])
