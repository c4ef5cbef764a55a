"""One offline HTML file: sections of cards, with Plotly inlined once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypedDict

from askance.basics.masking import masked_data
from askance.report.plots import Figure

_HERE = Path(__file__).parent
PRINTED = "Model card"


class Slider(TypedDict):
    shown: dict[str, list[str]]  # What each output reads at each position.
    captions: dict[str, str]
    start: int


class Tile(NamedTuple):
    value: str
    caption: str
    range: str = ""


@dataclass(frozen=True)
class Card:
    title: str
    text: str = ""
    figure: Figure | None = None
    table: list[list[str]] | None = None  # The first row is the header. Under a figure it is folded away.
    items: list[tuple[str, str]] = field(default_factory=list)
    chips: list[str] = field(default_factory=list)
    slider: Slider | None = None
    wide: bool = False
    has_header: bool = True
    stacks: bool = False  # Whether a phone puts the last cell of each row below the others.


def render(
    title: str, about: str, lead: str, tiles: Sequence[Tile], sections: dict[str, list[Card]], warning: str = ""
) -> str:
    """Return the page's HTML. `about` names its model, data and period. A section named PRINTED prints by itself."""
    import jinja2

    plotly = Path(find_spec("plotly").origin).parent / "package_data" / "plotly.min.js"  # type: ignore[union-attr, arg-type]
    parts = {"plotly": plotly, "style": _HERE / "page.css", "script": _HERE / "page.js"}
    template = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True).get_template("page.html")
    inlined = {name: path.read_text(encoding="utf-8") for name, path in parts.items()}
    shown = {name: [Card(**masked_data(vars(card))) for card in cards] for name, cards in sections.items() if cards}
    texts = masked_data({"title": title, "about": about, "lead": lead, "warning": warning, "tiles": tiles})
    return template.render(**texts, sections=shown, printed=PRINTED, **inlined)


def framed(page: str) -> str:
    """Return a page as a notebook shows it: in a frame, so that neither one's styles or scripts reach the other."""
    style = "width: 100%; height: 720px; border: 1px solid #dde3e9"
    rights = "allow-scripts allow-modals"
    return f'<iframe title="askance" sandbox="{rights}" style="{style}" srcdoc="{escape(page)}"></iframe>'
