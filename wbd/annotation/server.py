"""The HTTP server of the annotation page, for a single user on the loopback interface."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from wbd.annotation.session import Action, AnnotationSession
from wbd.errors import WbdError

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 65_536
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}
_PAGE_DIRECTORY = Path(__file__).with_name("page")
# Not from `mimetypes`, which reads the system's registry: on Windows, that can map .js to text/plain.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Static files by URL path. They contain no project data, and only they are served without the token.
_PAGE_FILES = {"/": _PAGE_DIRECTORY / "index.html"} | {
    f"/{path.name}": path for path in _PAGE_DIRECTORY.iterdir() if path.suffix in _MEDIA_TYPES
}


class AnswerRequest(BaseModel):
    question_token: str
    action: Action
    marks: dict[int, bool] = {}


def _make_error_response(status_code: int, message: str) -> Response:
    return JSONResponse({"error": message}, status_code)


def _validate_request(request: Request, token: str) -> Response | None:
    host = request.headers.get("host", "")
    # Prevents DNS rebinding: another site can resolve its name to this address, but cannot set `Host`.
    if host.partition(":")[0] not in (HOST, "localhost"):
        return _make_error_response(403, f"the Host header must be {HOST} or localhost")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return _make_error_response(403, "cross-origin requests are not allowed")
    # Not a cookie, which the browser would also send to other users' servers on other ports of this host.
    has_token = secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode())
    if not has_token and request.scope["path"] not in _PAGE_FILES:
        return _make_error_response(
            403, "Open the address that wbd teach printed: its token changes at each start."
        )
    if (
        "transfer-encoding" in request.headers
        or int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES
    ):
        return _make_error_response(
            413, f"Content-Length is required, and must be at most {MAX_REQUEST_BYTES:,}"
        )
    return None


def create_app(session: AnnotationSession, token: str) -> FastAPI:
    """Create the app. Its handlers are coroutines that never yield, so calls to `session` are serialized."""
    app = FastAPI(
        openapi_url=None,
        redirect_slashes=False,
        # An OpenTelemetry exporter configured for other programs must not receive the token or any text.
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )

    @app.middleware("http")
    async def enforce_security_policy(
        request: Request, call_next: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = _validate_request(request, token) or await call_next(request)
        response.headers.update(_HEADERS)
        return response

    @app.exception_handler(WbdError)
    async def handle_user_error(request: Request, error: WbdError) -> Response:
        return _make_error_response(400, str(error))

    @app.exception_handler(RequestValidationError)
    async def reject_invalid_body(request: Request, error: RequestValidationError) -> Response:
        # The default handler echoes the input, and fails on deep nesting, NaN and invalid Unicode.
        return _make_error_response(
            422, "the body must be a JSON object with a valid `question_token`, `action` and `marks`"
        )

    @app.get("/api/question")
    async def get_question() -> dict[str, Any]:
        return session.get_view()

    @app.post("/api/answer")
    async def post_answer(body: AnswerRequest) -> Any:
        if body.question_token != session.question_token:
            return _make_error_response(409, "that question was no longer the current one")
        session.apply_action(body.action, body.marks)
        return session.get_view()

    @app.get("/api/status")
    async def get_status() -> dict[str, Any]:
        return session.get_status()

    @app.post("/api/retrain")
    async def post_retrain() -> dict[str, Any]:
        session.start_retraining()
        return session.get_status()

    @app.get("/{name:path}")
    async def get_page_file(name: str) -> Response:
        if not (path := _PAGE_FILES.get(f"/{name}")):
            return _make_error_response(404, "no such path")
        return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix])

    return app


def create_listener(port: int) -> socket.socket:
    """Create a listening socket on `HOST`. If `port` is 0, the OS selects a free port."""
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise WbdError(f"cannot listen on port {port}: {error}; choose another with --port") from None
    # Otherwise Nagle's algorithm delays a response body by 40 ms, until the headers are acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run_server(session: AnnotationSession, listener: socket.socket, token: str) -> None:
    config = uvicorn.Config(create_app(session, token), log_level="warning", proxy_headers=False, ws="none")
    uvicorn.Server(config).run([listener])
