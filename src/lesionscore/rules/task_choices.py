"""TASK's options, as `task` and `quick lesions` take them. This module is light."""

from collections.abc import Sequence
from typing import Annotated, TypedDict

from lesionscore.messages import Message
from lesionscore.offered import Offered


class WithUnits(TypedDict, total=False):
    """One keyword serves a task's limits and a table's coordinates."""

    units: Annotated[
        str | None, Offered(Message("Of coordinates and limits; by default mm."), "mm|px")
    ]


class TaskChoices(WithUnits, total=False):
    """Each is explained in docs/tasks.md. `TaskOptions` has their defaults."""

    hit: Annotated[
        str | Sequence[str],
        Offered(
            Message(
                "iou=X, dice=X, overlap, distance=X, radius=X or inside. Given several, any "
                "one is enough."
            ),
            "RULE",
        ),
    ]
    geometry: Annotated[
        str | None,
        Offered(
            Message("What a lesion is. In `quick`, it follows from the input."),
            "mask|box|point|polygon|case",
        ),
    ]
    dimensions: Annotated[
        int | None, Offered(Message("Of boxes and points; by default, those of the table."), "2|3")
    ]
    lesions: Annotated[
        str,
        Offered(
            Message("What one lesion is in a label map; by default a component."), "component|label"
        ),
    ]
    connectivity: Annotated[
        int, Offered(Message("Which neighbours join into a component; by default 26."), "6|18|26")
    ]
    pairing: Annotated[
        str,
        Offered(
            Message("How predictions and lesions are paired; by default hungarian."),
            "hungarian|greedy|any",
        ),
    ]
    extra_hits: Annotated[
        str, Offered(Message("What a spare prediction on a lesion is; by default fp."), "fp|ignore")
    ]
    min_size: Annotated[
        float,
        Offered(
            Message(
                "In mm³ (mm² in 2-D). Smaller lesions are ignored, and smaller false positives "
                "dropped."
            )
        ),
    ]
    classes: Annotated[
        bool | Sequence[str],
        Offered(
            Message(
                "Match within the column `class`, or a label map's values. Name the classes, as "
                "in tumour=2,cyst=3, or none to take any."
            ),
            "[A,B]",
        ),
    ]


class DeclaredChoices(TaskChoices, total=False):
    """`task` also declares one that has no lesions, with the geometry `case`."""

    findings: Annotated[
        str | Sequence[str],
        Offered(
            Message(
                "With --geometry case: pneumonia, type:class:a,b,c, stage:grade:1,2,3 or "
                "age:measurement. Repeat it."
            ),
            "NAME[:KIND[:A,B]]",
            "--finding",
        ),
    ]
