"""A seeded stand-in for annotators and models. Nothing here was labelled by a person."""

import json
import random
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from lesionscore.formats.documents import yaml_text
from lesionscore.formats.files import write_atomically
from lesionscore.formats.tables import write_csv
from lesionscore.inputs.gates.sealing import write_seal
from lesionscore.inputs.manifests import PackageManifest, PackageName
from lesionscore.rules.model import Attribute, Rules

Row = dict[str, Any]
CENTRES = ("north", "south", "east")


class Dice(random.Random):
    """Every number is rounded, so that the files are the same on any machine."""

    def between(self, low: float, high: float) -> float:
        """A uniform number from `low` to `high`."""
        return round(self.uniform(low, high), 2)

    def near(self, centre: float, spread: float) -> float:
        """A roughly normal number, with mean `centre` and standard deviation `spread`."""
        return round(centre + spread * (self.random() + self.random() + self.random() - 1.5) * 2, 2)

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return self.random() < probability

    def common(self, classes: list[str]) -> str:
        """Earlier classes are commoner."""
        return self.choices(classes, [1 / rank for rank in range(1, len(classes) + 1)])[0]


@dataclass(frozen=True)
class Model:
    """A synthetic model, which finds more lesions the higher its `skill` is."""

    name: str
    skill: float  # from 0 to 1
    threshold: float | None
    careless: bool  # leaves out one case, and spoils another

    def finds(self, dice: Dice, conspicuity: float) -> bool:
        """Whether the model detects a lesion. `conspicuity` runs from 0 (faint) to 1."""
        return dice.chance(min(0.98, self.skill * (0.75 + 0.45 * conspicuity)))

    def confidence(self, dice: Dice, *, true: bool) -> float:
        """A noisy confidence. A skilled model gives true findings higher ones."""
        mean = 0.4 + 0.4 * self.skill if true else 0.55 - 0.3 * self.skill
        return round(min(0.99, max(0.02, dice.near(mean, 0.17))), 2)

    def answer(self, dice: Dice, attribute: Attribute, truth: Any) -> Any:
        """A noisy answer in a submission's form."""

        def lean(towards: bool) -> float:
            mean = 0.5 + (0.3 if towards else -0.3) * self.skill
            return round(min(0.99, max(0.01, dice.near(mean, 0.19))), 2)

        classes = list(attribute.classes)
        if attribute.kind == "binary":
            return lean(truth)
        if attribute.kind == "measurement":
            return round(truth * dice.near(1, 0.3 - 0.25 * self.skill), 1)
        if attribute.kind == "keypoint":
            return [dice.near(value, 2 - 1.3 * self.skill) for value in truth]
        if attribute.kind == "multilabel":
            return {
                label: lean(label in truth)
                for label in classes
                if label in truth or dice.chance(0.2)
            } or {classes[0]: 0.1}
        called = truth if dice.chance(0.15 + 0.8 * self.skill) else dice.choice(classes)
        if attribute.kind == "name" or attribute.metrics == ["kappa"]:
            return called
        top = dice.between(0.55, 0.95)
        return {
            dice.choice([label for label in classes if label != called]): round(1 - top, 2),
            called: top,
        }


MODELS = (
    Model("baseline", 0.68, 0.3, careless=True),
    Model("improved", 0.88, None, careless=False),
)


def true_value(dice: Dice, attribute: Attribute) -> Any:
    """A random reference value for an attribute."""
    classes = list(attribute.classes)
    if attribute.kind == "binary":
        return dice.chance(0.5)
    return (
        sorted({dice.common(classes) for _ in range(2)})
        if attribute.kind == "multilabel"
        else dice.common(classes)
    )


@dataclass
class Side:
    """The tables of a package, a reader or a submission."""

    cases: list[Row] = field(default_factory=list)
    lesions: list[Row] = field(default_factory=list)
    bone: list[Row] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        """Write each table that has rows as a CSV file."""

        def cell(value: Any) -> str | None:
            if value is None or isinstance(value, str):
                return value
            if isinstance(value, list) and isinstance(value[0], str):
                return ";".join(value)
            return json.dumps(value)

        for stem, rows in vars(self).items():
            if rows:
                # Keys that begin with _ are the generator's own.
                cells = [
                    {key: cell(value) for key, value in row.items() if key[0] != "_"}
                    for row in rows
                ]
                write_csv(folder / f"{stem}.csv", pl.DataFrame(cells, infer_schema_length=None))


def package_folder(out: Path, rules: Rules, labels: str) -> Path:
    """The folder in `out` for a package with this label version."""
    return out / str(PackageName(rules.track, rules.version, labels, number=rules.number))


def seal_synthetic(folder: Path, rules: Rules, labels: str) -> None:
    """Write a package's manifest, marked as synthetic, and its seal."""
    fields = {
        "track": rules.track,
        "rules": rules.version,
        "labels": labels,
        "guideline": "1.0",
        "split": "validation",
    }
    write_atomically(folder / "package.yaml", yaml_text(fields | {"synthetic": True}))
    write_seal(folder, PackageManifest(**fields, synthetic=True), rules)  # type: ignore[arg-type]


def write_header(folder: Path, rules: Rules, model: Model) -> None:
    """Write a model's `submission.yaml`."""
    fields = {
        "track": rules.track,
        "rules": rules.version,
        "team": "synthetic",
        "model": model.name,
        "threshold": model.threshold,
    }
    write_atomically(folder / "submission.yaml", yaml_text(fields))
