"""One offline HTML file: sections of cards, with Plotly inlined once."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TypedDict

from askance.basics.masking import masked, masked_data
from askance.report.plots import Figure

_HERE = Path(__file__).parent


class Slider(TypedDict):
    shown: dict[str, list[str]]  # What each output reads at each position.
    captions: dict[str, str]
    start: int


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


def render(title: str, lead: str, tiles: list[tuple[str, str]], sections: dict[str, list[Card]]) -> str:
    """Return the page's HTML. `tiles` are the few large numbers at the top, each with its caption."""
    import jinja2

    plotly = Path(find_spec("plotly").origin).parent / "package_data" / "plotly.min.js"  # type: ignore[union-attr, arg-type]
    parts = {"plotly": plotly, "style": _HERE / "page.css", "script": _HERE / "page.js"}
    template = jinja2.Environment(loader=jinja2.FileSystemLoader(_HERE), autoescape=True).get_template("page.html")
    inlined = {name: path.read_text(encoding="utf-8") for name, path in parts.items()}
    shown = {name: [Card(**masked_data(vars(card))) for card in cards] for name, cards in sections.items() if cards}
    return template.render(title=masked(title), lead=masked(lead), tiles=masked_data(tiles), sections=shown, **inlined)
