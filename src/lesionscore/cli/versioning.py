"""Commands that version data and scores."""

from pathlib import Path
from typing import Annotated

import typer

from lesionscore.cli import options
from lesionscore.cli.terminal import (
    print_json,
    print_notes,
    print_rows,
    print_table,
    printable,
    problem_lines,
)
from lesionscore.errors import Failure

PANEL = "Version"
app = options.new_app()


@app.command(rich_help_panel=PANEL)
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR")],
    remote: Annotated[
        str | None, typer.Option(help="A folder or s3:// URL for the teams' data.")
    ] = None,
    hidden_remote: Annotated[
        str | None, typer.Option(help="Another, which teams cannot read, for test labels.")
    ] = None,
) -> None:
    """Lay down an evaluation repository, with no data."""
    from lesionscore.repository.operations import scaffold

    scaffold.init(folder, remote, hidden_remote)
    print(
        f"Made a repository in {folder}. Go there, push a package and a submission, then run `lesionscore run`."
    )
    if not remote:
        print(
            f"Its data is stored in {folder / scaffold.STORAGE}. Back that up, or give --remote for shared storage."
        )
    elif not hidden_remote:
        print(
            f"Test labels will be stored only in {folder / scaffold.STORAGE}. Back that up, or give --hidden-remote."
        )


@app.command(rich_help_panel=PANEL)
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path("lesionscore-demo"),
    direct: Annotated[
        bool, typer.Option("--direct", help="Run the same steps without Prefect.")
    ] = False,
) -> None:
    """Make synthetic data, score it through the whole pipeline and write the reports."""
    from lesionscore.cli.terminal import print_scores
    from lesionscore.demo.walkthrough import SHOWCASE, run_demo
    from lesionscore.repository.records.history import current_scores, score_rows

    run_demo(folder, direct=direct)
    scores = current_scores(folder)
    print()
    print_scores(scores[SHOWCASE])
    print()
    print_rows(score_rows(scores))
    print(f"\nAll of this data is synthetic. Open {folder / 'reports' / SHOWCASE / 'report.html'}")
    print(f"or, for every track, {folder / 'reports' / 'index.html'}")


@app.command(rich_help_panel=PANEL)
def push(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...")],
    reason: Annotated[
        str | None, typer.Option(help="Why a push that needs a reason is allowed. It goes to Git.")
    ] = None,
    team: Annotated[str | None, typer.Option(help="For a folder without submission.yaml.")] = None,
    model: Annotated[str | None, typer.Option(help="For a folder without submission.yaml.")] = None,
    set_name: Annotated[
        str | None, typer.Option("--set", help="For a folder without submission.yaml.")
    ] = None,
    zip_encoding: options.ZipEncoding = None,
) -> None:
    """Gate packages or submissions, version them, make them current and upload them."""
    from lesionscore.repository.intake import push as pushing
    from lesionscore.repository.storage.checkout import Checkout

    defaults = {
        key: value
        for key, value in {"team": team, "model": model, "set": set_name}.items()
        if value
    }
    for path in paths:
        pushed = pushing.push(
            Checkout(), path, reason=reason, defaults=defaults, zip_encoding=zip_encoding
        )
        print(f"Pushed {pushed.title}." if pushed.is_new else f"{pushed.title} is already current.")
        if pushed.voiding:
            print(
                "These cases are invalid, and will count as missed (GEN-7):",
                *problem_lines(pushed.voiding),
                sep="\n",
            )
        print_notes(pushed.notes)


@app.command(rich_help_panel=PANEL)
def pull(
    track: Annotated[str | None, typer.Argument(help="One track; by default all.")] = None,
) -> None:
    """Take in the team's pushes and results, and download the data."""
    from lesionscore.repository.storage import fetching
    from lesionscore.repository.storage.checkout import Checkout
    from lesionscore.rules.names import track_named

    brought = fetching.pull(Checkout(), track and track_named(track))
    print(*brought, f"Up to date; {len(brought)} versions downloaded.", sep="\n")


@app.command(rich_help_panel=PANEL)
def retire(
    name: Annotated[
        str,
        typer.Argument(help="A package's name, or the end of a result's path, such as team/model."),
    ],
    reason: Annotated[str | None, typer.Option(help="For the ledger.")] = None,
) -> None:
    """Stop scoring a model, or take back a package. Its history stays."""
    from lesionscore.repository.intake import retire as retiring
    from lesionscore.repository.storage.checkout import Checkout

    print(retiring.retire(Checkout(), name, reason), "The next run updates the results.")


@app.command(rich_help_panel=PANEL)
def run(
    direct: Annotated[
        bool, typer.Option("--direct", help="Run the same steps without Prefect.")
    ] = False,
) -> None:
    """Score what changed, and record a revision if a result did."""
    from lesionscore.repository.operations.orchestration import flow_runner
    from lesionscore.repository.records.history import current_scores, score_rows
    from lesionscore.repository.run import run_direct
    from lesionscore.repository.storage.checkout import Checkout
    from lesionscore.repository.storage.params import details_of

    checkout = Checkout()
    if direct:
        run_direct(checkout.root)
    else:
        with flow_runner(checkout) as run_flow:
            run_flow()
    scores = current_scores(checkout.root)
    print_rows(score_rows(scores))
    for unit in scores:
        if (problems := checkout.root / details_of(unit) / "problems.txt").is_file():
            print(f"\n{unit} has no score:")
            print_notes(problems.read_text("utf-8").splitlines())
    print(
        "Reports: reports/index.html"
        if scores
        else "Nothing to score yet. Push a package and a submission."
    )


@app.command(rich_help_panel=PANEL)
def history(as_json: options.AsJson = False) -> None:
    """List every recorded score, newest first."""
    from lesionscore.repository.records import history as past
    from lesionscore.repository.storage.checkout import Checkout

    entries = past.history(Checkout().git)
    if as_json:
        print_json(entries)
    elif not entries:
        print("No score has been recorded yet.")
    else:
        rows = (
            (
                entry["rev"][:10],
                entry["time"][:16],
                entry["package"],
                f"{entry['set']}/{entry['team']}/{entry['model']}",
                *past.headline_cells(entry).values(),
            )
            for entry in entries
        )
        print_table(
            ("revision", "time", "package", "model", "metric", "value", "95% interval"), rows
        )


@app.command(rich_help_panel=PANEL)
def reproduce(
    revision: Annotated[str, typer.Argument(metavar="REV")], only: options.Only = ""
) -> None:
    """Recompute a revision's scores from the stored inputs. Exit 0 only if all are the same."""
    from lesionscore.installation import scorer_version
    from lesionscore.repository.records import reproduce as reproducing
    from lesionscore.repository.storage.checkout import Checkout

    commit, results = reproducing.reproduce(Checkout(), revision, only)
    for result in results:
        same = (
            "the same, byte for byte" if result.same_bytes else "every count and metric is the same"
        )
        print(f"{printable(result.unit)}: {'NOT reproduced' if result.differences else same}")
        print_notes(result.differences)
    for scorer in sorted({result.other_scorer for result in results if result.other_scorer}):
        print(f"The scorer differs: {scorer} recorded the scores, and this is {scorer_version()}.")
    if failed := sum(bool(result.differences) for result in results):
        raise Failure(
            f"{failed} of the {len(results)} scores of {commit[:10]} were not reproduced."
        )
    print(f"All {len(results)} scores of {commit[:10]} were reproduced.")
