"""TASK's options, which `task` and `quick lesions` share."""

from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand

ANY_CLASS = "*"

Hit = Annotated[
    list[str],
    Option(
        metavar="RULE",
        help="iou=X, dice=X, overlap, distance=X, radius=X or inside. "
        "Given several, any one is enough.",
    ),
]
Dimensions = Annotated[
    int | None, Option(min=2, max=3, help="Of boxes and points; by default, those of the table.")
]
Units = Annotated[
    str | None, Option(metavar="mm|px", help="Of coordinates and limits; by default mm.")
]
Lesions = Annotated[
    str, Option(metavar="component|label", help="What one lesion is in a label map.")
]
Connectivity = Annotated[
    int, Option(metavar="6|18|26", help="Which neighbours join into a component.")
]
Pairing = Annotated[
    str, Option(metavar="hungarian|greedy|any", help="How predictions and lesions are paired.")
]
ExtraHits = Annotated[
    str, Option(metavar="fp|ignore", help="What a spare prediction on a lesion is.")
]
MinSize = Annotated[
    float,
    Option(
        min=0,
        help="In mm³ (mm² in 2-D). "
        "Smaller lesions are ignored, and smaller false positives dropped.",
    ),
]
Classes = Annotated[
    str | None,
    Option(
        metavar="[A,B]",
        help="Match within the column `class`, or a label map's values. "
        "Name the classes, as in tumour=2,cyst=3, or none to take any.",
    ),
]


class WithOptionalClasses(TyperCommand):
    """`--classes` may stand with its list, or alone."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Read `--classes` without a value as "any class"."""
        following = [*args[1:], "--"]
        filled = [
            f"--classes={ANY_CLASS}" if word == "--classes" and after.startswith("--") else word
            for word, after in zip(args, following, strict=False)
        ]
        return super().parse_args(ctx, filled)


def classes_of(text: str | None) -> bool | list[str]:
    """The API's form of `--classes`."""
    if text is None or text == ANY_CLASS:
        return text is not None
    return text.replace("，", ",").split(",")
