"""The access check. It refuses calls from other sites' pages, even when a browser on the same machine shows them."""

import base64
import binascii
import ipaddress
import secrets
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from starlette.responses import JSONResponse

from askance.basics.errors import AskanceError

_FORWARDING = {b"forwarded", b"via", b"x-real-ip", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto"}
_FOR_CALLERS = ("/v1/score", "/v1/labels")
_SHORTEST_TOKEN = 16


class Tokens(NamedTuple):
    full: str | None = None
    scoring: str | None = None  # It can only score and label.

    def check(self, host: str) -> None:
        if self.scoring and (not self.full or self.scoring == self.full):
            raise AskanceError("ASKANCE_SCORE_TOKEN needs another secret beside it, in ASKANCE_TOKEN, for the pages.")
        for name, token in (
            ("ASKANCE_TOKEN", self.full or ""),
            ("ASKANCE_SCORE_TOKEN", self.scoring or self.full or ""),
        ):
            if not _is_loopback(host) and len(token) < _SHORTEST_TOKEN:
                raise AskanceError(
                    f"Anyone who can reach {host} could read and change the log. Set {name} to a secret of at least "
                    f"{_SHORTEST_TOKEN} characters, or leave out --host."
                )


def signed_in(headers: dict[bytes, bytes]) -> str:
    """Return the name that a proxy has signed in, or else the one that was given with the password, if any."""
    name = headers.get(b"x-forwarded-user") or _credentials(headers)[0]
    return "".join(filter(str.isprintable, name.decode(errors="replace"))).strip()[:100]


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token the Host header must name this machine, which stops a page that points its own name here."""

    def __init__(self, app: Any, tokens: Tokens) -> None:
        self.app = app
        self.token, self._scoring_token = (token and token.encode() for token in tokens)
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
            is_foreign = origin is not None and origin.partition(b"://")[2] not in (
                host,
                headers.get(b"x-forwarded-host"),
            )
        if is_foreign:
            return _refused(403, "Pages from other sites may not call this service.")
        if (
            not self.token
            or scope["path"] == "/healthz"
            or secrets.compare_digest(given := _credentials(headers)[1], self.token)
        ):
            return None
        if self._scoring_token and secrets.compare_digest(given, self._scoring_token):
            return None if scope["path"] in _FOR_CALLERS else _refused(403, "This token can only score and label.")
        message = (
            "Send the token as 'Authorization: Bearer TOKEN'. In a browser, give your name and the token as password."
        )
        return _refused(401, message, {"WWW-Authenticate": 'Basic realm="askance", charset="UTF-8"'})


def _refused(status: int, message: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"error": message}, status, headers)


def _is_forwarded(scope: dict, headers: dict[bytes, bytes]) -> bool:
    """Proxies add a header. nginx by default adds none, but speaks HTTP/1.0, which no browser does."""
    is_page_for_proxy = scope["http_version"] == "1.0" and scope["path"].startswith("/review")
    return is_page_for_proxy or not _FORWARDING.isdisjoint(headers)


def _names_loopback(host: bytes) -> bool:
    try:
        return _is_loopback(urlsplit("//" + host.decode()).hostname)
    except ValueError:
        return False


def _credentials(headers: dict[bytes, bytes]) -> tuple[bytes, bytes]:
    """Return the name and the token."""
    scheme, _, value = headers.get(b"authorization", b"").partition(b" ")
    try:
        return base64.b64decode(value).partition(b":")[::2] if scheme.lower() == b"basic" else (b"", value.strip())
    except binascii.Error:
        return b"", b""
