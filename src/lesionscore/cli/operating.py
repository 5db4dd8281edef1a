"""Commands for running a repository day to day."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from lesionscore.cli import options
from lesionscore.cli.terminal import print_json, print_notes, print_table, problem_lines
from lesionscore.errors import Failure

PANEL = "Operate"
app = options.new_app()


@app.command(rich_help_panel=PANEL)
def status(as_json: options.AsJson = False) -> None:
    """Show each track's packages, rules, scores, rejections and any freeze."""
    from lesionscore.repository.operations import alerts
    from lesionscore.repository.records import status as standing
    from lesionscore.repository.storage.checkout import Checkout

    checkout = Checkout()
    tracks = standing.status(checkout)
    if as_json:
        print_json(tracks)
        return
    for track in tracks:
        print(track.track + (f": FROZEN since {track.frozen_since}" if track.frozen_since else ""))
        if track.example_unreachable_since:
            print(
                f"Its official example has been unreachable since {track.example_unreachable_since}."
            )
        for package in track.packages:
            print(f"{package['set']}: {package['package']}, rules {package['rules']}")
        rows = [
            (
                row["set"],
                row["model"],
                row["metric"],
                row["value"],
                row["95% interval"],
                *(
                    [sum(row["delivery_failures"].values()), *row["model_failures"].values()]
                    if row["value"]
                    else [""] * 3
                ),
            )
            for row in track.models
        ]
        if rows:
            print_table(
                (
                    "set",
                    "model",
                    "metric",
                    "value",
                    "95% interval",
                    "undelivered cases",
                    "missed",
                    "false",
                ),
                rows,
            )
        print(
            f"Rejected: {track.rejections['packages']} packages, {track.rejections['submissions']} submissions\n"
        )
    if not tracks:
        print("Nothing has been pushed yet.")
    if waiting := alerts.pending(checkout.ledger):
        print(f"{len(waiting)} alerts are waiting to be delivered.")


@app.command(rich_help_panel=PANEL)
def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 4200,
    api_url: Annotated[
        str | None,
        typer.Option(help="Attach to the site's own server; by default PREFECT_API_URL."),
    ] = None,
) -> None:
    """Start a Prefect server and the two schedules, and run until stopped."""
    from lesionscore.repository.operations import orchestration
    from lesionscore.repository.storage.checkout import Checkout

    with suppress(KeyboardInterrupt):
        orchestration.serve(Checkout(), port, api_url or os.environ.get("PREFECT_API_URL"))


@app.command(rich_help_panel=PANEL)
def watch() -> None:
    """Check each track's official example files once, for cron. Exit 1 if a source cannot be reached."""
    from lesionscore.repository import watch as watching
    from lesionscore.repository.storage.checkout import Checkout

    sightings = watching.watch(Checkout().root)
    for sighting in sightings:
        frozen = " The track is frozen." if sighting.state == "changed" else ""
        print(f"{sighting.track}: {sighting.state}.{frozen} {sighting.change}".rstrip())
        print_notes(sighting.files)
        if sighting.problems:
            print("It fails our format check:", *problem_lines(sighting.problems), sep="\n")
    if not sightings:
        print("No track names its example files. Add them under `examples` in params.yaml.")
    if any(sighting.state == "unreachable" for sighting in sightings):
        raise Failure("A source could not be reached. Check `examples` in params.yaml.")


@app.command(rich_help_panel=PANEL)
def unfreeze(
    track: options.Track, reason: Annotated[str | None, typer.Option(help="For the ledger.")] = None
) -> None:
    """Lift a freeze, once the new example passes the format check."""
    from lesionscore.repository import watch as watching
    from lesionscore.repository.storage.checkout import Checkout
    from lesionscore.rules.names import track_named

    seconds = watching.unfreeze(Checkout(), track_named(track), reason)
    print(
        f"Unfrozen after {seconds / 3600:.1f} hours. Submissions now need a later `trained_at`, or --reason."
    )


@app.command(rich_help_panel=PANEL)
def upgrade() -> None:
    """Refresh the files that `init` laid down, keeping the site's own edits."""
    from lesionscore.repository.operations import scaffold
    from lesionscore.repository.storage.checkout import Checkout

    happened = scaffold.upgrade(Checkout())
    print(
        "\n".join(f"{name}: {what}" for name, what in happened.items())
        or "Everything is up to date."
    )
