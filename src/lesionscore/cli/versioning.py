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
from lesionscore.language import requested_words
from lesionscore.messages import COLON, COMMA, Message, joined

if TYPE_CHECKING:
    from lesionscore.api.types import Pushed, Reproduced

PANEL = Message("Version")
SCORER_SOURCES = {
    "given": Message("the scorer given"),
    "stored": Message("the revision's own scorer"),
    "installed": Message("the installed scorer"),
}
Direct = Annotated[bool, Option("--direct", help=Message("Run the same steps without Prefect."))]

app = options.new_app()


@app.command(rich_help_panel=PANEL)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    remote: Annotated[
        str | None, Option(help=Message("A folder or s3:// URL for the teams' data."))
    ] = None,
    hidden_remote: Annotated[
        str | None, Option(help=Message("Another, which teams cannot read, for test labels."))
    ] = None,
) -> None:
    """Lay down an evaluation repository, with no data."""
    from lesionscore import api
    from lesionscore.api.places import own_storage

    api.Repository.init(folder, remote=remote, hidden_remote=hidden_remote)
    show(
        Message(
            "Made a repository in {folder}. Go there, push a package and a submission, then run "
            "`lesionscore run`.",
            folder=folder,
        )
    )
    if not remote:
        show(
            Message(
                "Its data is stored in {folder}. Back that up, or give --remote for shared "
                "storage.",
                folder=own_storage(folder),
            )
        )
    elif not hidden_remote:
        show(
            Message(
                "Test labels will be stored only in {folder}. Back that up, or give "
                "--hidden-remote.",
                folder=own_storage(folder),
            )
        )


@app.command(rich_help_panel=PANEL)
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("lesionscore-demo"),
    direct: Direct = False,
    serve: Annotated[bool, Option("--serve", help=Message("Then open it in the site."))] = False,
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
    show(
        Message(
            "\nAll of this data is synthetic. Open {path}",
            path=folder / "reports" / showcase / "report.html",
        )
    )
    show(Message("or, for every track, {path}", path=folder / "reports" / "index.html"))
    show(
        Message(
            "A reader study, an acceptance test and a shift are in {path}",
            path=folder / "reports" / "studies",
        )
    )


@app.command(rich_help_panel=PANEL)
@taking(PlainFiles, "plain")
def push(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...")],
    reason: Annotated[
        str | None,
        Option(help=Message("Why a push that needs a reason is allowed. It goes to Git.")),
    ] = None,
    yes: Annotated[bool, Option("--yes", "-y", help=Message("Do not ask."))] = False,
    *,
    plain: PlainFiles,
) -> None:
    """Gate packages, submissions or plain files, version them, and make them current."""
    repository = options.repository()
    statuses = []
    asks = hosting.ask_for_the_look if sys.stdin.isatty() and not yes else None
    for path in repository.packages_first(paths):
        try:
            pushed = repository.push(path, reason=reason, confirm_look=asks, **plain)
        except (Rejected, Frozen, WrongUsage) as refused:
            if len(paths) == 1:
                raise
            show(Message("{path} was not pushed.", path=printable(path)), file=sys.stderr)
            print_failure(refused)
            statuses.append(refused.exit_status)
        else:
            _print_pushed(pushed)
    if statuses:
        show(
            Message(
                "{count} of {other_count} were not pushed.",
                count=len(statuses),
                other_count=len(paths),
            ),
            file=sys.stderr,
        )
        raise typer.Exit(max(statuses))


def _print_pushed(pushed: "Pushed") -> None:
    show(
        Message("Pushed {title}.", title=pushed.title)
        if pushed.is_new
        else Message("{title} is already current.", title=pushed.title)
    )
    if pushed.look:
        show(*pushed.look.sentences, sep="\n")
    if pushed.left_out:
        show(Message("These files are not part of the format, and were not stored:"))
        print_notes(pushed.left_out)
    if pushed.voiding:
        show(Message("These cases are invalid, and will count as missed (GEN-7):"))
        show(*problem_lines(pushed.voiding), sep="\n")
    print_notes(pushed.notes)


@app.command(rich_help_panel=PANEL)
def pull(
    track: Annotated[str | None, typer.Argument(help=Message("One track; by default all."))] = None,
    team: Annotated[
        str | None, Option(help=Message("Your team, if this clone has not pushed for it yet."))
    ] = None,
) -> None:
    """Take in what others have published, and download the packages and your team's own work."""
    brought = options.repository().pull(track, team=team)
    show(
        *brought, Message("Up to date; {count} versions downloaded.", count=len(brought)), sep="\n"
    )


@app.command(rich_help_panel=PANEL)
def retire(
    name: Annotated[
        str,
        typer.Argument(
            help=Message("A package's name or set/name, or a model such as team/model.")
        ),
    ],
    reason: Annotated[str | None, Option(help=Message("For the ledger."))] = None,
) -> None:
    """Stop scoring a model, or take back a package. Its history stays."""
    retired = options.repository().retire(name, reason=reason)
    sentences = [Message("Retired {retired}.", retired=retired.name)]
    if retired.current_again:
        sentences.append(
            Message("{current_again} is current again.", current_again=retired.current_again)
        )
    elif retired.is_package:
        sentences.append(Message("Its set now has no package."))
    show(*sentences, Message("The next run updates the results."))


@app.command(rich_help_panel=PANEL)
def run(direct: Direct = False) -> None:
    """Score what changed, and record a revision if a result did."""
    repository = options.repository()
    scores = repository.run(direct=direct)
    index = requested_words().file_name("index")
    print_rows(score_rows(scores))
    for result in scores:
        if problems := repository.problems(result):
            show(Message("\n{result} has no score:", result=result))
            print_notes(problems)
    show(
        Message("Reports: reports/{index}", index=index)
        if scores
        else Message("Nothing to score yet. Push a package and a submission.")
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
            (
                Message("revision"),
                Message("time"),
                Message("package"),
                Message("model"),
                Message("metric"),
                Message("value"),
                Message("95% interval"),
            ),
            rows,
        )
    else:
        show(Message("No score has been recorded yet."))


@app.command(rich_help_panel=PANEL)
def reproduce(
    revision: Annotated[str, typer.Argument(metavar="REV")],
    only: options.Only = "",
    scorer: Annotated[
        Path | None,
        Option(
            exists=True,
            help=Message("A wheel or checkout of lesionscore; by default, the revision's own."),
        ),
    ] = None,
) -> None:
    """Recompute a revision's scores from the stored inputs. Exit 0 only if all are the same."""
    reproduction = options.repository().reproduce(revision, only=only, scorer=scorer)
    results = reproduction.results
    commit = reproduction.revision[:10]
    for result in results:
        show(joined(COLON, [printable(result.result_path), _verdict(result)]))
        print_notes(result.differences)
        for line in _unverified_lines(result):
            print_paragraph(Message("  Unverified"), line)
    if libraries := list(dict.fromkeys(line for result in results for line in result.libraries)):
        show(Message("These libraries differ from those that were recorded:"))
        print_notes(libraries)
    scorers = (
        (result.source, result.recorded_by, result.recomputed_by)
        for result in results
        if result.source
    )
    for source, recorded_by, recomputed_by in dict.fromkeys(scorers):
        show(
            Message(
                "Recomputed with {source}, {recomputed_by}.",
                source=SCORER_SOURCES[source],
                recomputed_by=recomputed_by,
            )
        )
        if recorded_by != recomputed_by:
            show(
                Message(
                    "The scorer differs, in its code or its libraries: {recorded_by} recorded the "
                    "scores.",
                    recorded_by=recorded_by,
                )
            )
    if not reproduction.holds:
        failed = sum(bool(result.differences) for result in results)
        raise Failure(
            Message(
                "{failed} of the {count} scores of {commit} were not reproduced.",
                failed=failed,
                count=len(results),
                commit=commit,
            )
        )
    if not all(result.is_verified_whole for result in results):
        show(
            Message(
                "All {count} scores of {commit} were reproduced, but for the unverified figures. "
                "Their definition has changed since. To verify them, give --scorer the release "
                "that recorded them.",
                count=len(results),
                commit=commit,
            )
        )
    else:
        show(
            Message(
                "All {count} scores of {commit} were reproduced.", count=len(results), commit=commit
            )
        )


def _unverified_lines(result: "Reproduced") -> list[str]:
    """Each figure by its name. The intervals are many, so those of the strata are counted."""
    lines = [", ".join(result.unverified)]
    if intervals := result.unverified_intervals:
        overall = [
            name.removeprefix("metrics.") for name in intervals if name.startswith("metrics.")
        ]
        in_strata = Message("{number} figures of the strata", number=len(intervals) - len(overall))
        lines.append(
            Message("the intervals of {names}", names=joined(COMMA, [*overall, in_strata]))
        )
    return list(filter(None, lines))


def _verdict(result: "Reproduced") -> str:
    if result.differences:
        return Message("NOT reproduced")
    if not result.is_verified_whole:
        return Message("every figure that can be verified is the same")

    return (
        Message("the same, byte for byte")
        if result.same_bytes
        else Message("every count and metric is the same")
    )
