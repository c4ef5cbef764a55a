"""Templates to responses, and who is asking."""

import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from askance.basics.background import giving_way
from askance.basics.masking import excerpt
from askance.basics.numbers import number, share, significant
from askance.report import page
from askance.service.guard import signed_in

_FOLDERS = Path(__file__).parent / "templates", Path(page.__file__).parent
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_FOLDERS), autoescape=True, auto_reload=False, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"excerpt": excerpt, "number": number, "share": share, "significant": significant}
_TEMPLATES.filters["in_turns"] = lambda items: giving_way(items, 5)
_COOKIE = "askance_browser"


def load_templates() -> Iterator[jinja2.Template]:
    """Compile the templates one at a time, so that no page waits for that."""
    return map(_TEMPLATES.get_template, _TEMPLATES.list_templates(filter_func=lambda name: name != "page.html"))


class Visit:
    """A visit is one request for a page. Without a sign-in, a cookie tells one browser from another."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.root = "../" * (
            request.scope["path"].count("/") - 1
        )  # Links are relative, since a proxy may add a prefix.
        self._browser = excerpt(request.cookies.get(_COOKIE, ""), 6)
        self._new_browser = "" if self._browser else secrets.token_hex(3)
        self.analyst = signed_in(dict(request.scope["headers"])) or f"browser {self._browser or self._new_browser}"

    def page(self, name: str, status: int = 200, **values: Any) -> Response:
        nonce = secrets.token_hex(12)
        policy = f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        policy += "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        template = _TEMPLATES.get_template(f"{name}.html")
        text = template.render(nonce=nonce, root=self.root, analyst=self.analyst, page=name, **values)
        return self._finished(HTMLResponse(text, status, {"Content-Security-Policy": policy}))

    def redirect(self, address: str) -> Response:
        return self._finished(RedirectResponse(self.root + address, 303))

    def _finished(self, response: Response) -> Response:
        response.headers["Cache-Control"] = "no-store"
        if self._new_browser:
            response.set_cookie(_COOKIE, self._new_browser, 365 * 86_400, httponly=True)
        return response
