"""Commands for running a repository day to day."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lesionscore.cli import hosting, options
from lesionscore.cli.terminal import print_json, print_notes, print_table, problem_lines, show
from lesionscore.errors import Failure
from lesionscore.installation import require_whole_product
from lesionscore.messages import COLON, Message, joined

if TYPE_CHECKING:
    from lesionscore.api.types import TrackStatus

PANEL = Message("Operate")

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def status(as_json: options.AsJson = False) -> None:
    """Show each track's packages, rules, scores, rejections and any freeze."""
    repository = options.repository()
    tracks = repository.status()
    if as_json:
        print_json(tracks)
        return
    for track in tracks:
        _print_track(track)
    if not tracks:
        show(Message("Nothing has been pushed yet."))
    if (rate := repository.rejection_rates().total).rejected:
        show(
            Message(
                "{rejected} of {attempts} pushes were rejected: see reports/rejections.html",
                rejected=rate.rejected,
                attempts=rate.attempts,
            )
        )
    if waiting := repository.pending_alerts():
        show(Message("{waiting} alerts are waiting to be delivered.", waiting=waiting))


def _print_track(track: "TrackStatus") -> None:
    show(
        Message(
            "{track}: FROZEN since {frozen_since}",
            track=track.track,
            frozen_since=track.frozen_since,
        )
        if track.frozen_since
        else track.track
    )
    if track.example_unreachable_since:
        show(
            Message(
                "Its official example has been unreachable since {example_unreachable_since}.",
                example_unreachable_since=track.example_unreachable_since,
            )
        )
    for package in track.packages:
        show(
            Message(
                "{set}: {package}, rules {rules}",
                set=package.set,
                package=package.package,
                rules=package.rules,
            )
        )
    rows = []
    for model in track.models:
        undelivered = model.delivery_failures.missing_cases + model.delivery_failures.invalid_cases
        failures = model.model_failures if model.counts_lesions else None
        shown = (
            undelivered if model.value else "",
            *((failures.missed, failures.false_positives) if failures else ("", "")),
        )
        rows.append((model.set, model.model, model.metric, model.value, model.interval, *shown))
    if rows:
        print_table(
            (
                Message("set"),
                Message("model"),
                Message("metric"),
                Message("value"),
                Message("95% interval"),
                Message("undelivered cases"),
                Message("missed"),
                Message("false positives"),
            ),
            rows,
        )
    show(Message("Rejected: {packages} packages, {submissions} submissions\n", **track.rejections))


@app.command(rich_help_panel=PANEL)
def serve(
    port: Annotated[
        int, Option(min=1, max=65535, help=Message("Prefect's port on 127.0.0.1."))
    ] = 4200,
    api_url: Annotated[
        str | None,
        Option(help=Message("Attach to your own Prefect server; by default PREFECT_API_URL.")),
    ] = None,
    site_port: hosting.SitePort = 8400,
    host: Annotated[
        str, Option(help=Message("The site's address. Any but loopback needs TLS."))
    ] = "127.0.0.1",
    certificate: Annotated[
        Path | None, Option(help=Message("The site's TLS certificate, as PEM."))
    ] = None,
    key: Annotated[
        Path | None, Option(help=Message("The certificate's private key, as PEM."))
    ] = None,
    proxy: Annotated[
        str | None, Option(help=Message("The IP address of a proxy that gives TLS."))
    ] = None,
    max_upload_gb: Annotated[float, Option(min=0, help=Message("The largest upload."))] = 10,
    schedules: Annotated[
        bool, Option(help=Message("Run Prefect and the two schedules too."))
    ] = True,
) -> None:
    """Run the two schedules and, once there is an account, the site, until stopped."""
    repository = options.repository()
    require_whole_product()
    from lesionscore.api.hosting import Hosting
    from lesionscore.site.server import Address, serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    address = Address(host, site_port, certificate, key, proxy)
    with (
        suppress(KeyboardInterrupt),
        serving(Hosting(repository, int(max_upload_gb * 1e9)), address),
    ):
        if schedules:
            repository.serve(port=port, api_url=api_url or os.environ.get("PREFECT_API_URL"))
        else:
            hosting.until_stopped()


@app.command(rich_help_panel=PANEL)
def watch() -> None:
    """Check each track's official example files once, for cron. Exit 1 if one cannot be reached."""
    checks = options.repository().watch()
    for check in checks:
        frozen = Message(" The track is frozen.") if check.state == "changed" else ""
        state = Message("{track}: {state}.", track=check.track, state=Message(check.state))
        show(joined(" ", filter(None, [state + frozen, check.change])))
        print_notes(check.files)
        if check.problems:
            show(Message("It fails our format check:"), *problem_lines(check.problems), sep="\n")
    if not checks:
        show(Message("No track names its example files. Add them under `examples` in params.yaml."))
    if any(check.state == "unreachable" for check in checks):
        raise Failure(Message("A source could not be reached. Check `examples` in params.yaml."))


@app.command(rich_help_panel=PANEL)
def unfreeze(
    track: options.Track,
    reason: Annotated[str | None, Option(help=Message("For the ledger."))] = None,
) -> None:
    """Lift a freeze, once the new example passes the format check."""
    hours = options.repository().unfreeze(track, reason=reason).downtime_seconds / 3600
    show(
        Message(
            "Unfrozen after {hours:.1f} hours. Submissions now need a later `trained_at`, or "
            "--reason.",
            hours=hours,
        )
    )


@app.command(rich_help_panel=PANEL)
def upgrade() -> None:
    """Refresh the files that `init` laid down, and make the installed scorer the repository's."""
    happened = options.repository().upgrade()
    show(
        joined("\n", (joined(COLON, line) for line in happened.items()))
        or Message("Everything is up to date.")
    )
