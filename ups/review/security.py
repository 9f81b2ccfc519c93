"""Restrict the server to the person who has its URL, on this machine."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port is allowed, because an SSH tunnel may forward a different one.
LOOPBACK_HOST_PATTERN = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
STATIC_PREFIX = "/static/"  # the page's code, which holds no project data
RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # the URL contains the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class AccessGuard:
    """ASGI middleware that checks the Host header, the Origin header and the token."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in RESPONSE_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] != "http":
            return
        reason = self._find_rejection_reason(Request(scope))
        app = PlainTextResponse(reason, 403) if reason else self.app
        await app(scope, receive, send_with_headers)

    def _find_rejection_reason(self, request: Request) -> str | None:
        host = request.headers.get("host", "")
        if not LOOPBACK_HOST_PATTERN.fullmatch(host):
            return "The Host header is not a loopback address. Use 127.0.0.1 or localhost."
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return "The Origin header names another site."
        if request.scope["path"].startswith(STATIC_PREFIX):
            return None
        token = request.query_params.get("token", "")
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return "The token is missing or has expired. Open the URL that `ups review` printed."
        return None
