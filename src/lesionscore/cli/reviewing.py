"""Label review by workbook, for a site without the server."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lesionscore.cli import options
from lesionscore.cli.terminal import print_table, show
from lesionscore.errors import WrongUsage
from lesionscore.language import Words
from lesionscore.messages import Message

Number = Annotated[int, typer.Argument(help=Message("The queue's number."))]
ItemNumber = Annotated[int, typer.Argument(help=Message("The item's number."))]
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
    """Say who reviews a queue. Name them all; answers and decisions stay."""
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
    count = options.repository().reviews.read_workbook(queue, reviewer, workbook, show)
    show(Message("New answers in the workbook: {count}.", count=count))


@app.command()
def delete(queue: Number) -> None:
    """Delete a queue with its answers."""
    options.repository().reviews.delete(queue)
    show(Message("The queue is deleted."))


@app.command("to-draw")
def to_draw(
    queue: Number,
    item: ItemNumber,
    out: Annotated[Path, Option(dir_okay=False, help=Message("The .zip file to write."))],
    lang: options.Lang = None,
) -> None:
    """Write an item's image, mask and marks, for 3D Slicer or ITK-SNAP."""
    if out.exists():
        raise WrongUsage(
            Message("{folder} exists, and would be lost. Choose another folder.", folder=out)
        )
    options.repository().reviews.to_draw(queue, item, out, lang=options.language_of(lang))
    show(Message("Wrote {out}", out=out))


@app.command()
def drawn(queue: Number, item: ItemNumber, mask: Path) -> None:
    """Keep the mask that was drawn for an item."""
    options.repository().reviews.drawn(queue, item, mask)
    show(Message("The mask is saved."))


@app.command()
def draft(queue: Number, out: options.Out) -> None:
    """Write the next label version from the decided answers, and list its changes."""
    from lesionscore.api.reviews import ACTION_TITLES, APPLIED, finding_text

    reviews = options.repository().reviews
    review = reviews.get(queue)
    say = Words(options.language_of(None))
    changes = reviews.changes(review)
    folder = None
    if not changes or any(change.action in APPLIED for change in changes):
        folder, changes = reviews.draft(queue, out)
    rows = [
        (
            *(item.queue, item.number, item.case_id, item.lesion_id, ACTION_TITLES[action]),
            finding_text(item, finding, reviews.track(review), say),
        )
        for action, item, finding, _ in changes
    ]
    titles = Message("queue"), Message("Item"), Message("case"), Message("lesion")
    print_table((*titles, Message("change"), Message("Answer")), rows)
    if review.undecided or any(change.action not in APPLIED for change in changes):
        show(
            Message(
                "What is not decided or not drawn yet stays open, and moves on to the new labels."
            )
        )
    if folder:
        show(
            Message(
                "Wrote {folder}. Check it, then run `lesionscore seal` and `lesionscore push` on "
                "it.",
                folder=folder,
            )
        )
