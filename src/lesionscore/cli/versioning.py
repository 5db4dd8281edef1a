"""Commands that version data and scores."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from lesionscore.api.options import PlainFiles
from lesionscore.api.words import interval_text, number, score_rows
from lesionscore.cli import hosting, options
from lesionscore.cli.shared_options import taking
from lesionscore.cli.terminal import (
    print_failure,
    print_json,
    print_notes,
    print_paragraph,
    print_rows,
    print_scores,
    print_table,
    printable,
    problem_lines,
    show,
)
from lesionscore.errors import Failure, Frozen, Rejected, WrongUsage

if TYPE_CHECKING:
    from lesionscore.api.types import Pushed, Reproduced

PANEL = "Version"
INTERVAL_OF = "the interval of "
SCORER_SOURCES = {
    "given": "the scorer given",
    "stored": "the revision's own scorer",
    "installed": "the installed scorer",
}
Direct = Annotated[bool, Option("--direct", help="Run the same steps without Prefect.")]

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    remote: Annotated[str | None, Option(help="A folder or s3:// URL for the teams' data.")] = None,
    hidden_remote: Annotated[
        str | None, Option(help="Another, which teams cannot read, for test labels.")
    ] = None,
) -> None:
    """Lay down an evaluation repository, with no data."""
    from lesionscore import api
    from lesionscore.api.places import own_storage

    api.Repository.init(folder, remote=remote, hidden_remote=hidden_remote)
    show(
        f"Made a repository in {folder}. "
        "Go there, push a package and a submission, then run `lesionscore run`."
    )
    if not remote:
        show(
            f"Its data is stored in {own_storage(folder)}. "
            "Back that up, or give --remote for shared storage."
        )
    elif not hidden_remote:
        show(
            f"Test labels will be stored only in {own_storage(folder)}. "
            "Back that up, or give --hidden-remote."
        )


@app.command(rich_help_panel=PANEL)
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("lesionscore-demo"),
    direct: Direct = False,
    serve: Annotated[bool, Option("--serve", help="Then open it in the site.")] = False,
    site_port: hosting.SitePort = 8400,
) -> None:
    """Make synthetic data, score it through the whole pipeline and write the reports."""
    from lesionscore import api

    repository = api.Repository.demo(folder, direct=direct)
    if serve:
        hosting.serve_demo(repository, site_port)
        return
    scores = repository.scores()
    showcase = "t1-lung/validation/synthetic/improved"
    show()
    print_scores(scores[showcase])
    show()
    print_rows(score_rows(scores))
    show(f"\nAll of this data is synthetic. Open {folder / 'reports' / showcase / 'report.html'}")
    show(f"or, for every track, {folder / 'reports' / 'index.html'}")


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain")
def push(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...")],
    reason: Annotated[
        str | None, Option(help="Why a push that needs a reason is allowed. It goes to Git.")
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
    *,
    plain: PlainFiles,
) -> None:
    """Gate packages, submissions or plain files, version them, and make them current."""
    repository, statuses = options.repository(), []
    asks = hosting.ask_for_the_look if sys.stdin.isatty() and not yes else None
    for path in repository.packages_first(paths):
        try:
            pushed = repository.push(path, reason=reason, confirm_look=asks, **plain)
        except (Rejected, Frozen, WrongUsage) as refused:
            if len(paths) == 1:
                raise
            show(f"{printable(path)} was not pushed.", file=sys.stderr)
            print_failure(refused)
            statuses.append(refused.exit_status)
        else:
            _print_pushed(pushed)
    if statuses:
        show(f"{len(statuses)} of {len(paths)} were not pushed.", file=sys.stderr)
        raise typer.Exit(max(statuses))


def _print_pushed(pushed: "Pushed") -> None:
    show(f"Pushed {pushed.title}." if pushed.is_new else f"{pushed.title} is already current.")
    if pushed.look:
        show(*pushed.look.sentences, sep="\n")
    if pushed.left_out:
        show("These files are not part of the format, and were not stored:")
        print_notes(pushed.left_out)
    if pushed.voiding:
        show("These cases are invalid, and will count as missed (GEN-7):")
        show(*problem_lines(pushed.voiding), sep="\n")
    print_notes(pushed.notes)


@app.command(rich_help_panel=PANEL)
def pull(
    track: Annotated[str | None, typer.Argument(help="One track; by default all.")] = None,
    team: Annotated[
        str | None, Option(help="Your team, if this clone has not pushed for it yet.")
    ] = None,
) -> None:
    """Take in what others have published, and download the packages and your team's own work."""
    brought = options.repository().pull(track, team=team)
    show(*brought, f"Up to date; {len(brought)} versions downloaded.", sep="\n")


@app.command(rich_help_panel=PANEL)
def retire(
    name: Annotated[
        str, typer.Argument(help="A package's name or set/name, or a model such as team/model.")
    ],
    reason: Annotated[str | None, Option(help="For the ledger.")] = None,
) -> None:
    """Stop scoring a model, or take back a package. Its history stays."""
    retired = options.repository().retire(name, reason=reason)
    sentences = [f"Retired {retired.name}."]
    if retired.current_again:
        sentences.append(f"{retired.current_again} is current again.")
    elif retired.is_package:
        sentences.append("Its set now has no package.")
    show(*sentences, "The next run updates the results.")


@app.command(rich_help_panel=PANEL)
def run(direct: Direct = False) -> None:
    """Score what changed, and record a revision if a result did."""
    repository = options.repository()
    scores = repository.run(direct=direct)
    index = "index.zh.html" if options.language_of(None) == "zh" else "index.html"
    print_rows(score_rows(scores))
    for result in scores:
        if problems := repository.problems(result):
            show(f"\n{result} has no score:")
            print_notes(problems)
    show(
        f"Reports: reports/{index}"
        if scores
        else "Nothing to score yet. Push a package and a submission."
    )


@app.command(rich_help_panel=PANEL)
def history(as_json: options.AsJson = False) -> None:
    """List every recorded score, newest first."""
    entries = options.repository().history()
    if as_json:
        print_json(entries)
        return
    rows = []
    for entry in entries:
        figure = entry.metrics.get(entry.headline or "")
        cells = (
            (entry.headline, number(figure.value), interval_text(figure))
            if figure
            else ("", "", "")
        )
        rows.append(
            (
                entry.rev[:10],
                entry.time[:16],
                entry.package,
                f"{entry.set}/{entry.team}/{entry.model}",
                *cells,
            )
        )
    if rows:
        print_table(
            ("revision", "time", "package", "model", "metric", "value", "95% interval"), rows
        )
    else:
        show("No score has been recorded yet.")


@app.command(rich_help_panel=PANEL)
def reproduce(
    revision: Annotated[str, typer.Argument(metavar="REV")],
    only: options.Only = "",
    scorer: Annotated[
        Path | None,
        Option(
            exists=True, help="A wheel or checkout of lesionscore; by default, the revision's own."
        ),
    ] = None,
) -> None:
    """Recompute a revision's scores from the stored inputs. Exit 0 only if all are the same."""
    reproduction = options.repository().reproduce(revision, only=only, scorer=scorer)
    results, commit = reproduction.results, reproduction.revision[:10]
    for result in results:
        show(f"{printable(result.result_path)}: {_verdict(result)}")
        print_notes(result.differences)
        for line in _unverified_lines(result.unverified):
            print_paragraph("  Unverified", line)
    if libraries := list(dict.fromkeys(line for result in results for line in result.libraries)):
        show("These libraries differ from those that were recorded:")
        print_notes(libraries)
    scorers = (
        (result.source, result.recorded_by, result.recomputed_by)
        for result in results
        if result.source
    )
    for source, recorded_by, recomputed_by in dict.fromkeys(scorers):
        show(f"Recomputed with {SCORER_SOURCES[source]}, {recomputed_by}.")
        if recorded_by != recomputed_by:
            show(
                "The scorer differs, in its code or its libraries: "
                f"{recorded_by} recorded the scores."
            )
    if not reproduction.holds:
        failed = sum(bool(result.differences) for result in results)
        raise Failure(f"{failed} of the {len(results)} scores of {commit} were not reproduced.")
    if any(result.unverified for result in results):
        show(
            f"All {len(results)} scores of {commit} were reproduced, but for the unverified "
            "figures. Their definition has changed since. To verify them, give --scorer the "
            "release that recorded them."
        )
    else:
        show(f"All {len(results)} scores of {commit} were reproduced.")


def _unverified_lines(names: list[str]) -> list[str]:
    """Each figure by its name. The intervals are many, so those of the strata are counted."""
    intervals = [name.removeprefix(INTERVAL_OF) for name in names if name.startswith(INTERVAL_OF)]
    overall = [name.removeprefix("metrics.") for name in intervals if name.startswith("metrics.")]
    lines = [", ".join(name for name in names if not name.startswith(INTERVAL_OF))]
    if intervals:
        in_strata = f"{len(intervals) - len(overall)} figures of the strata"
        lines.append(f"the intervals of {', '.join([*overall, in_strata])}")
    return list(filter(None, lines))


def _verdict(result: "Reproduced") -> str:
    if result.differences:
        return "NOT reproduced"
    if result.unverified:
        return "every figure that can be verified is the same"

    return "the same, byte for byte" if result.same_bytes else "every count and metric is the same"
