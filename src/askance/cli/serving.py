"""The commands of the live service."""

from pathlib import Path
from typing import Annotated

import typer

import askance
from askance.basics.errors import counted
from askance.cli import options as o

Host = Annotated[str, typer.Option(metavar="H", help="Any but loopback needs a token.")]
Retention = Annotated[str | None, typer.Option(metavar="TIME", help="Erase logged entries after this, such as 400d.")]
_SCORE_TOKEN = "A second token, which can only score and label."
ScoreToken = Annotated[str | None, typer.Option(envvar="ASKANCE_SCORE_TOKEN", metavar="SECRET", help=_SCORE_TOKEN)]
OnlyLabels = Annotated[bool, typer.Option("--only-labels", help="Write the label records, for --labels.")]
Keys = Annotated[list[str], typer.Option(metavar="COL=VALUE", help="Whose events to erase. Repeatable.")]
_SHADOW = "A model folder or a policy file that scores every event too, and decides nothing. Repeatable."
Shadows = Annotated[list[str] | None, typer.Option("--shadow", metavar="OTHER", help=_SHADOW)]
_DELAY = "When an allowed event without a label counts as good. Default: the model's, or 90d."
Delay = Annotated[str | None, typer.Option(metavar="TIME", help=_DELAY)]
Discard = Annotated[bool, typer.Option("--discard-history", help="Drop what the folder's model has remembered.")]


def serve(
    model: o.ModelFolder,
    host: Host = "127.0.0.1",
    port: o.Port = 8000,
    state: o.State = None,
    token: o.Token = None,
    score_token: ScoreToken = None,
    retention: Retention = None,
    shadows: Shadows = None,
) -> None:
    """Score events over HTTP, and give analysts a review console."""
    askance.serve(
        model,
        host=host,
        port=port,
        state=state,
        token=token,
        score_token=score_token,
        retention=retention,
        shadows=shadows or (),
    )


def export(
    model: o.ModelFolder,
    out: o.OutFile,
    state: o.State = None,
    only_labels: OnlyLabels = False,
    label_delay: Delay = None,
) -> None:
    """Write a service's logged events with their labels and decisions."""
    from askance.sources.output import require_output, write_table

    require_output(out)
    table = askance.export(model, state=state, only_labels=only_labels, label_delay=label_delay)
    write_table(table, out, private=True)
    o.tell(f"Wrote {counted(table.height, 'label' if only_labels else 'event')}", out)


def why(
    model: o.ModelFolder,
    id: Annotated[str, typer.Argument(help="The event's id, or an entity for its latest event.", show_default=False)],
    state: o.State = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show a past decision as it was made, and its labels since."""
    import json

    from askance.report.decision import decision_text

    record = askance.why(model, id, state=state)
    print(json.dumps(record, indent=1) if as_json else decision_text(record))


def promote(
    new: Annotated[Path, typer.Argument(help="The folder of the model that takes over.", show_default=False)],
    model: o.ModelFolder,
    take_policy: Annotated[
        bool, typer.Option("--take-policy", help="Take the new model's decisions and rules.")
    ] = False,
    discard_history: Discard = False,
) -> None:
    """Replace a served model, and keep the old one for a rollback."""
    version = askance.promote(new, model, take_policy=take_policy, discard_history=discard_history).version
    print(f"{model} now holds {version}, and a running service switches to it. `askance rollback` undoes this.")


def rollback(model: o.ModelFolder, discard_history: Discard = False) -> None:
    """Put back the model that the last promotion replaced."""
    version = askance.rollback(model, discard_history=discard_history).version
    print(f"{model} holds {version} again, and a running service switches to it.")


def forget(model: o.ModelFolder, key: Keys, state: o.State = None) -> None:
    """Erase a card or other key from a model and its service's log."""
    pairs = [(column, value) for column, mark, value in (each.partition("=") for each in key) if mark]
    if len(pairs) < len(key):
        raise typer.BadParameter("write COL=VALUE, as in --key card=c17.", param_hint="--key")
    erased = askance.forget(model, pairs, state=state)
    in_log = erased["state"]
    logged = "No service state was found." if in_log is None else f"Erased {in_log:,} from the service's log."
    print(f"Erased {counted(erased['history'] or 0, 'event')} from the model's history. {logged}")
