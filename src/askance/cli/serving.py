"""The commands of the live service."""

from typing import Annotated

import typer

import askance
from askance.basics.errors import counted
from askance.cli import options as o

Host = Annotated[str, typer.Option(metavar="H", help="Any but loopback needs a token.")]
Retention = Annotated[str | None, typer.Option(metavar="TIME", help="Erase logged entries after this, such as 400d.")]
OnlyLabels = Annotated[bool, typer.Option("--only-labels", help="Write the label records, for --labels.")]
Keys = Annotated[list[str], typer.Option(metavar="COL=VALUE", help="Whose events to erase. Repeatable.")]


def serve(
    model: o.ModelFolder,
    host: Host = "127.0.0.1",
    port: o.Port = 8000,
    state: o.State = None,
    token: o.Token = None,
    retention: Retention = None,
) -> None:
    """Score events over HTTP, and show analysts a review queue."""
    askance.serve(**locals())


def export(model: o.ModelFolder, out: o.OutFile, state: o.State = None, only_labels: OnlyLabels = False) -> None:
    """Write a service's logged events with their labels, to train on."""
    from askance.sources.output import require_output, write_table

    require_output(out)
    table = askance.export(model, state=state, only_labels=only_labels)
    write_table(table, out, private=True)
    o.tell(f"Wrote {counted(table.height, 'label' if only_labels else 'event')}", out)


def forget(model: o.ModelFolder, key: Keys, state: o.State = None) -> None:
    """Erase a card or other key from a model and its service's log."""
    pairs = [(column, value) for column, mark, value in (each.partition("=") for each in key) if mark]
    if len(pairs) < len(key):
        raise typer.BadParameter("write COL=VALUE, as in --key card=c17.", param_hint="--key")
    erased = askance.forget(model, pairs, state=state)
    in_log = erased["state"]
    logged = "No service state was found." if in_log is None else f"Erased {in_log:,} from the service's log."
    print(f"Erased {counted(erased['history'] or 0, 'event')} from the model's history. {logged}")
