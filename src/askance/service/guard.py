"""Who may call. A web page from elsewhere may not, whichever browser on this machine shows it."""

import base64
import binascii
import ipaddress
import secrets
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import JSONResponse


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token the Host header must name this machine, which stops a page that points its own name here."""

    def __init__(self, app: Any, token: str | None) -> None:
        self.app, self.token, self._fine_host = app, token and token.encode(), None

    async def __call__(self, scope: dict, receive: Any, send: Any) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: dict) -> JSONResponse | None:
        headers = dict(scope["headers"])
        host, origin, site = headers.get(b"host", b""), headers.get(b"origin"), headers.get(b"sec-fetch-site")
        if not self.token and host != self._fine_host:
            if not is_loopback(_host_name(host)):
                return _refused(403, "Call this service as localhost. To use another name, give it a token.")
            self._fine_host = host
        if site:
            is_visit = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            is_foreign = site not in (b"same-origin", b"none") and not is_visit
        else:
            is_foreign = origin is not None and origin.partition(b"://")[2] != host
        if is_foreign:
            return _refused(403, "Pages from other sites may not call this service.")
        if self.token and scope["path"] != "/healthz" and not secrets.compare_digest(_token_in(headers), self.token):
            challenge = {"WWW-Authenticate": 'Basic realm="askance"'}
            return _refused(
                401, "Send the token as 'Authorization: Bearer TOKEN', or as a browser's password.", challenge
            )
        return None


def _refused(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def _host_name(host: bytes) -> str | None:
    try:
        return urlsplit("//" + host.decode()).hostname
    except ValueError:
        return None


def _token_in(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == b"basic" else value.strip()
    except binascii.Error:
        return b""
