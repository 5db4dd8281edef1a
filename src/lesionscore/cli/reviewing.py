"""Label review by workbook, for a site without the server."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lesionscore.cli import options
from lesionscore.cli.terminal import print_table, show
from lesionscore.errors import WrongUsage
from lesionscore.messages import Message

Number = Annotated[int, typer.Argument(help=Message("The queue's number."))]
Reviewers = Annotated[
    list[str], Option("--reviewer", help=Message("A reviewer's name. Repeat it."))
]
Reviewer = Annotated[str, Option(help=Message("The reviewer's name."))]

app = options.new_app(Message("Have doubtful labels reviewed, and draft the next version."))


class Source(StrEnum):
    """What makes a place doubtful."""

    fragile = "fragile"
    readers = "readers"
    models = "models"


@app.command()
def new(
    track: options.Track,
    source: Annotated[Source, Option("--from", help=Message("What makes a place doubtful."))],
    reviewers: Reviewers,
    set_name: Annotated[
        str, Option("--set", help=Message("The set whose labels to review."))
    ] = "validation",
    most: Annotated[int, Option(min=1, help=Message("The most doubtful places to take."))] = 50,
    random_share: Annotated[
        float,
        Option("--random", min=0, max=100, help=Message("Random places for each doubtful one.")),
    ] = 1.0,
) -> None:
    """Make a queue of doubtful places, mixed with random ones."""
    review = options.repository().reviews.new(
        track,
        source=source.value,
        reviewers=reviewers,
        set_name=set_name,
        most=most,
        random_share=random_share,
    )
    show(
        Message(
            "Made queue {queue}. Items: {count}.", queue=review.queue.id, count=len(review.items)
        )
    )


@app.command("list")
def list_queues() -> None:
    """List the queues, and how far each is."""
    reviews = options.repository().reviews
    rows = [
        (
            review.queue.id,
            review.queue.package.name,
            len(review.items),
            len(review.undecided),
            ", ".join(f"{name} ({len(review.open_for(name))})" for name in review.queue.reviewers),
            "" if reviews.is_open(review) else Message("Closed"),
        )
        for review in reviews.all()
    ]
    print_table(
        (
            Message("queue"),
            Message("package"),
            Message("items"),
            Message("undecided"),
            Message("reviewers (items waiting)"),
            "",
        ),
        rows,
    )


@app.command()
def assign(queue: Number, reviewers: Reviewers) -> None:
    """Say who reviews a queue. Name them all; answers that were given stay."""
    options.repository().reviews.assign(queue, reviewers)
    show(Message("The reviewers are saved."))


@app.command("export")
def export_workbook(
    queue: Number,
    reviewer: Reviewer,
    out: Annotated[Path, Option(dir_okay=False, help=Message("The .xlsx file to write."))],
    lang: options.Lang = None,
) -> None:
    """Write the items that still need a reviewer as a workbook."""
    if out.exists():
        raise WrongUsage(
            Message("{out} exists, and may hold answers. Choose another --out.", out=out)
        )
    reviews = options.repository().reviews
    out.write_bytes(reviews.workbook(queue, reviewer, lang=options.language_of(lang)))
    show(Message("Wrote {out}", out=out))


@app.command("import")
def import_workbook(queue: Number, workbook: Path, reviewer: Reviewer) -> None:
    """Read a reviewer's answers from the workbook."""
    count = options.repository().reviews.read_workbook(queue, reviewer, workbook)
    show(Message("New answers in the workbook: {count}.", count=count))


@app.command()
def draft(queue: Number, out: options.Out) -> None:
    """Write the next label version from the decided answers, and list its changes."""
    from lesionscore.api.reviews import ACTION_TITLES, VERDICT_TITLES

    reviews = options.repository().reviews
    folder, changes = reviews.draft(queue, out)
    rows = [
        (
            item.case_id,
            None if answer.place else item.lesion_id,
            ACTION_TITLES[action],
            VERDICT_TITLES[answer.verdict],
            answer.attribute and f"{answer.attribute} = {answer.value}",
            ", ".join(f"{value:.1f}" for value in answer.place or item.place),
            answer.diameter and f"{answer.diameter:g}",
        )
        for action, item, answer, _ in changes
    ]
    print_table(
        (
            Message("case"),
            Message("lesion"),
            Message("change"),
            Message("Answer"),
            Message("Attribute"),
            Message("Where"),
            Message("Diameter"),
        ),
        rows,
    )
    if undecided := reviews.undecided(reviews.get(queue)):
        show(
            Message(
                "Items that are not decided stay as they are: {undecided}. Pushing closes every "
                "queue on these labels.",
                undecided=undecided,
            )
        )
    show(
        Message(
            "Wrote {folder}. Check it, then run `lesionscore seal` and `lesionscore push` on it.",
            folder=folder,
        )
    )
