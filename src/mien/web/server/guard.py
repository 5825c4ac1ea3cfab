"""Protects a server: it checks host names and request sizes, sets security headers, and keeps the owner's token."""

import ipaddress
import os
import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mien.errors import InputError, OutputError, about

MAX_BODY = 4096
SECRET = re.compile(r"[A-Za-z0-9_-]{32,128}")
HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src blob: data:; media-src blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
}
IDENTIFYING = ("etag", "last-modified")  # these headers would let an observer identify a stimulus's file


class Guard:
    """Refuses foreign host names and long bodies, and gives every response the same protective headers."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app, self._names = app, {"localhost", *(name.lower() for name in names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                for name in IDENTIFYING:
                    del headers[name]
            await send(message)

        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, guarded)

    def _refusal(self, headers: Headers) -> ASGIApp | None:
        if not self._is_ours(re.sub(r":\d+$", "", headers.get("host", "")).lower()):
            return PlainTextResponse("This server does not go by that name. Its owner can add it: --allow-host", 400)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request must state its length.", 411)
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return PlainTextResponse("The request is too long.", 413)
        return None

    def _is_ours(self, host: str) -> bool:
        """DNS rebinding needs a name that another party controls, so numeric addresses are safe."""
        try:
            ipaddress.ip_address(host.strip("[]"))
        except ValueError:
            return host in self._names
        return True


def owner_token(path: Path) -> str:
    """Return the secret token from a file that only its owner can read. The file is created on first use."""
    with about(path):
        try:
            with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+", errors="replace") as file:
                path.chmod(0o600)
                if not (token := file.read().strip()):
                    print(token := secrets.token_hex(24), file=file)
        except OSError as error:
            raise OutputError(f"cannot be written ({error.strerror}); check the folder's permissions") from error
        if not SECRET.fullmatch(token):
            raise InputError("does not hold a token of 32 to 128 letters and digits; delete it to get a new one")
    return token
