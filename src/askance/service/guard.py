"""The access check. It refuses calls from other sites' pages, even when a browser on the same machine shows them."""

import base64
import binascii
import ipaddress
import secrets
from typing import Any
from urllib.parse import urlsplit

from starlette.responses import JSONResponse

_FORWARDING = {b"forwarded", b"via", b"x-real-ip", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto"}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token the Host header must name this machine, which stops a page that points its own name here."""

    def __init__(self, app: Any, token: str | None) -> None:
        self.app = app
        self.token = token and token.encode()
        self._accepted_host: bytes | None = None

    async def __call__(self, scope: dict, receive: Any, send: Any) -> None:
        refusal = self._refusal(scope) if scope["type"] == "http" else None
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, scope: dict) -> JSONResponse | None:
        headers = dict(scope["headers"])
        host, origin, site = headers.get(b"host", b""), headers.get(b"origin"), headers.get(b"sec-fetch-site")
        if not self.token and host != self._accepted_host:
            if not _names_loopback(host):
                return _refused(403, "Call this service as localhost. To use another name, give it a token.")
            self._accepted_host = host
        if not self.token and scope["path"] != "/healthz" and _is_forwarded(scope, headers):
            return _refused(403, "This request came through a proxy. Give the service a token, in ASKANCE_TOKEN.")
        if site:
            is_visit = scope["method"] == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            is_foreign = site not in (b"same-origin", b"none") and not is_visit
        else:
            is_foreign = origin is not None and origin.partition(b"://")[2] != host
        if is_foreign:
            return _refused(403, "Pages from other sites may not call this service.")
        if self.token and scope["path"] != "/healthz" and not secrets.compare_digest(_token_in(headers), self.token):
            message = "Send the token as 'Authorization: Bearer TOKEN', or as a browser's password."
            return _refused(401, message, {"WWW-Authenticate": 'Basic realm="askance"'})
        return None


def _refused(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def _is_forwarded(scope: dict, headers: dict[bytes, bytes]) -> bool:
    """Proxies add a header. nginx by default adds none, but speaks HTTP/1.0, which no browser does."""
    is_page_for_proxy = scope["http_version"] == "1.0" and scope["path"].startswith("/review")
    return is_page_for_proxy or not _FORWARDING.isdisjoint(headers)


def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname)
    except ValueError:
        return False


def _token_in(headers: dict[bytes, bytes]) -> bytes:
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    try:
        return base64.b64decode(value).partition(b":")[2] if scheme.lower() == b"basic" else value.strip()
    except binascii.Error:
        return b""
