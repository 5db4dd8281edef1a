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

if TYPE_CHECKING:
    from lesionscore.api.types import TrackStatus

PANEL = "Operate"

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
        show("Nothing has been pushed yet.")
    if (rate := repository.rejection_rates().total).rejected:
        show(
            f"{rate.rejected} of {rate.attempts} pushes were rejected: see reports/rejections.html"
        )
    if waiting := repository.pending_alerts():
        show(f"{waiting} alerts are waiting to be delivered.")


def _print_track(track: "TrackStatus") -> None:
    show(f"{track.track}: FROZEN since {track.frozen_since}" if track.frozen_since else track.track)
    if track.example_unreachable_since:
        show(f"Its official example has been unreachable since {track.example_unreachable_since}.")
    for package in track.packages:
        show(f"{package.set}: {package.package}, rules {package.rules}")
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
                "set",
                "model",
                "metric",
                "value",
                "95% interval",
                "undelivered cases",
                "missed",
                "false positives",
            ),
            rows,
        )
    show("Rejected: {packages} packages, {submissions} submissions\n".format_map(track.rejections))


@app.command(rich_help_panel=PANEL)
def serve(
    port: Annotated[int, Option(min=1, max=65535, help="Prefect's port on 127.0.0.1.")] = 4200,
    api_url: Annotated[
        str | None, Option(help="Attach to your own Prefect server; by default PREFECT_API_URL.")
    ] = None,
    site_port: hosting.SitePort = 8400,
    host: Annotated[
        str, Option(help="The site's address. Any but loopback needs TLS.")
    ] = "127.0.0.1",
    certificate: Annotated[Path | None, Option(help="The site's TLS certificate, as PEM.")] = None,
    key: Annotated[Path | None, Option(help="The certificate's private key, as PEM.")] = None,
    proxy: Annotated[str | None, Option(help="The IP address of a proxy that gives TLS.")] = None,
    max_upload_gb: Annotated[float, Option(min=0, help="The largest upload.")] = 10,
    schedules: Annotated[bool, Option(help="Run Prefect and the two schedules too.")] = True,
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
        frozen = " The track is frozen." if check.state == "changed" else ""
        show(f"{check.track}: {check.state}.{frozen} {check.change}".rstrip())
        print_notes(check.files)
        if check.problems:
            show("It fails our format check:", *problem_lines(check.problems), sep="\n")
    if not checks:
        show("No track names its example files. Add them under `examples` in params.yaml.")
    if any(check.state == "unreachable" for check in checks):
        raise Failure("A source could not be reached. Check `examples` in params.yaml.")


@app.command(rich_help_panel=PANEL)
def unfreeze(
    track: options.Track, reason: Annotated[str | None, Option(help="For the ledger.")] = None
) -> None:
    """Lift a freeze, once the new example passes the format check."""
    hours = options.repository().unfreeze(track, reason=reason).downtime_seconds / 3600
    show(
        f"Unfrozen after {hours:.1f} hours. Submissions now need a later `trained_at`, or --reason."
    )


@app.command(rich_help_panel=PANEL)
def upgrade() -> None:
    """Refresh the files that `init` laid down, and make the installed scorer the repository's."""
    happened = options.repository().upgrade()
    show(
        "\n".join(f"{name}: {what}" for name, what in happened.items())
        or "Everything is up to date."
    )
