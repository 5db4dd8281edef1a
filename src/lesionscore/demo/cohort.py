"""One track's made-up patients, and what each model and reader makes of them."""

from dataclasses import replace
from pathlib import Path

from lesionscore.demo.anatomy import Anatomy, Blob
from lesionscore.demo.authors import (
    CENTRES,
    Dice,
    Model,
    Row,
    Side,
    package_folder,
    seal_synthetic,
    true_value,
    write_header,
)
from lesionscore.demo.shapes import flat_geometry, painted, write_map
from lesionscore.geometry.mask import LabelMap
from lesionscore.tracks.lesions import LesionTrack

# The cases that a careless model fails to deliver.
LEFT_OUT = 3
SPOILT = 4


class Cohort:
    """One track's synthetic cases and their reference lesions."""

    def __init__(self, track: LesionTrack, anatomy: Anatomy) -> None:
        self.track = track
        self.anatomy = anatomy
        self.dice = Dice(track.name)
        self.rules = track.rules
        self.truth = Side()
        for number in range(self.anatomy.cases):
            self._add_case(number)

    def _add_case(self, number: int) -> None:
        dice = self.dice
        case = f"synthetic-{number + 1:03d}"
        patient = number - 1 if number % 9 == 8 else number  # some patients have two cases
        row: Row = {"case_id": case, "patient_id": f"p{patient:03d}", "centre": CENTRES[number % 3]}
        if self.track.has_authenticity:
            last = self.anatomy.cases - number
            row |= {
                "not_human": last in (1, 2),
                "stitched": last in (3, 4),
                "duplicate_of": f"synthetic-{last:03d}" if last in (5, 6) else None,
            }
        if self.anatomy.frames:
            row["frames"] = list(map(str, self.anatomy.frames))
        self.truth.cases.append(row)
        lesion_count = dice.choice(self.anatomy.lesions)
        if number in (LEFT_OUT, SPOILT):
            lesion_count = max(lesion_count, 1)
        sites = dice.sample(self.anatomy.sites, lesion_count)
        lesions = sorted(
            (self._lesion(dice, site) for site in sites), key=lambda lesion: -lesion["_diameter"]
        )
        for place, lesion in enumerate(lesions, 1):
            fields = {
                "case_id": case,
                "lesion_id": str(place),
                "status": "reviewed",
                "primary": place == 1,
                "ignore": place == 2 and dice.chance(0.15),
            }
            self.truth.lesions.append(fields | lesion)
        if "bone" in self.track.subtasks and number % 3 == 0:
            box = flat_geometry(
                ([dice.between(14, 50), dice.between(14, 50), 0], [dice.between(4, 12)] * 3), "box"
            )
            self.truth.bone.append(
                {
                    "case_id": case,
                    "lesion_id": "1",
                    "status": "reviewed",
                    "frame": dice.randint(1, 14),
                    **box,
                }
            )

    def _lesion(self, dice: Dice, site: list[float]) -> Row:
        low, high = self.anatomy.diameters
        diameter = (
            round(low + (high - low) * dice.random() * dice.random(), 1)
            if dice.chance(0.6)
            else round(dice.between(low, high), 1)
        )
        centre = [dice.near(value, low / 8) for value in site]
        radii = [
            diameter / 2,
            round(diameter * dice.between(0.38, 0.5), 2),
            99.0 if self.anatomy.frames else diameter / 2,
        ]
        described = self.anatomy.describe(dice, diameter, centre)
        attributes = {
            name: described[name] if name in described else true_value(dice, field)
            for name, field in self.rules.delivered.items()
        }
        kinds = [kind for kind in self.track.reference_geometry if kind != "mask"] or ["mask"]
        return {
            "_site": site,
            "_diameter": diameter,
            "_blob": (centre, radii),
            "_kind": dice.choice(kinds),
            **attributes,
        }

    def blobs(self) -> dict[str, list[Blob]]:
        """The reference lesions of each case."""
        by_case: dict[str, list[Blob]] = {row["case_id"]: [] for row in self.truth.cases}
        for lesion in self.truth.lesions:
            by_case[lesion["case_id"]].append(lesion["_blob"])
        return by_case

    def predictions(self, model: Model) -> Side:
        """What a model predicts for each case."""
        dice = Dice(f"{self.track.name} {model.name}")
        side = Side()
        for number, case in enumerate(self.truth.cases):
            if model.careless and number == LEFT_OUT:
                continue
            authenticity: Row = {
                task: model.confidence(dice, true=case[task])
                for task in ("not_human", "stitched")
                if task in case
            }
            duplicate = (
                {
                    "duplicate_of": case["duplicate_of"],
                    "duplicate": model.confidence(dice, true=True),
                }
                if case.get("duplicate_of")
                else {}
            )
            side.cases.append({"case_id": case["case_id"], **authenticity, **duplicate})
            marks = self._marks(
                dice,
                model,
                [lesion for lesion in self.truth.lesions if lesion["case_id"] == case["case_id"]],
            )
            if model.careless and number == SPOILT:
                marks = [
                    self._mark(dice, model, self._lesion(dice, self.anatomy.sites[0]), true=False)
                    | {"_spoilt": True}
                ]
            side.lesions += [
                {"case_id": case["case_id"], "lesion_id": str(place), **mark}
                for place, mark in enumerate(marks, 1)
            ]
        for box in self.truth.bone:
            if model.finds(dice, 0.3) and any(
                case["case_id"] == box["case_id"] for case in side.cases
            ):
                moved = {
                    key: dice.near(value, 1.2)
                    for key, value in box.items()
                    if key[:2] in ("x_", "y_")
                }
                side.bone.append(
                    {
                        "case_id": box["case_id"],
                        "lesion_id": "1",
                        "confidence": model.confidence(dice, true=True),
                        "frame": box["frame"],
                        **moved,
                    }
                )
        return side

    def _marks(self, dice: Dice, model: Model, lesions: list[Row]) -> list[Row]:
        marks = []
        taken = [lesion["_site"] for lesion in lesions]
        for lesion in lesions:
            if model.finds(dice, lesion["_diameter"] / self.anatomy.diameters[1]):
                marks.append(self._mark(dice, model, lesion, true=True))
                if not self.anatomy.grid and dice.chance(0.15):
                    marks.append(self._mark(dice, model, lesion, true=False))
        for site in self.anatomy.sites:
            if site not in taken and dice.chance(
                self.anatomy.false_marks * (1.1 - model.skill) / len(self.anatomy.sites)
            ):
                marks.append(self._mark(dice, model, self._lesion(dice, site), true=False))
        return marks

    def _mark(self, dice: Dice, model: Model, lesion: Row, *, true: bool) -> Row:
        centre, radii = lesion["_blob"]
        slip = (1.15 - model.skill) * (1.8 if lesion["_kind"] == "point" else 0.45)
        blob = (
            [
                dice.near(value, slip * min(radius, 6))
                for value, radius in zip(centre, radii, strict=True)
            ],
            [round(radius * dice.near(1, 0.07), 2) for radius in radii],
        )
        answers = {
            name: None if lesion[name] is None else model.answer(dice, field, lesion[name])
            for name, field in self.rules.delivered.items()
        }
        return {
            "confidence": model.confidence(dice, true=true),
            "_blob": blob,
            "_kind": lesion["_kind"],
            **answers,
        }

    def write(self, folder: Path, side: Side, *, slip: float = 0.0) -> None:
        """Turn blobs into geometry. `slip` is how far the glands stray."""
        rows = []
        dice = Dice(f"{folder.name} glands")
        for case in (row["case_id"] for row in side.cases):
            lesions = [row for row in side.lesions if row["case_id"] == case]
            if not (grid := self.anatomy.grid):
                for row in lesions:
                    written = row | flat_geometry(row["_blob"], row["_kind"])
                    if row["_kind"] == "point" and "status" in row:
                        written["diameter_mm"] = row["_diameter"]
                    if "_spoilt" in row:
                        written["confidence"] = 87  # a percentage, which is invalid
                    rows.append(written)
                continue
            labels = painted(grid, [row["_blob"] for row in lesions])
            ranks = sorted(labels.masks, key=lambda label: -labels.masks[label].voxels)
            labels = LabelMap.of_masks(
                grid, ((rank, labels.masks[label]) for rank, label in enumerate(ranks, 1))
            )
            if any(
                "_spoilt" in row for row in lesions
            ):  # a frame short, with a header from elsewhere
                labels = painted(
                    replace(
                        grid, size=(*grid.size[:2], grid.size[2] - 1), origin=(400.0, 400.0, 0.0)
                    ),
                    [lesions[0]["_blob"]],
                )
            write_map(folder / "masks", case, labels)
            rows += [lesions[label - 1] | {"label": rank} for rank, label in enumerate(ranks, 1)]
            zones: list[Blob] = [([32, 32, 21], [27, 25, 17]), ([32, 47, 21], [22, 9, 13])]
            for name, (centre, radii) in zip(
                self.track.regions.structures or (), zones, strict=False
            ):
                write_map(
                    folder / "structures" / name,
                    case,
                    painted(grid, [([dice.near(value, slip) for value in centre], radii)]),
                )
        Side(side.cases, rows, side.bone).write(folder)

    def package(self, out: Path, labels: str, truth: Side) -> Path:
        """Write and seal a package with this label version. Returns its folder."""
        folder = package_folder(out, self.rules, labels)
        self.write(folder, truth)
        readers = () if self.anatomy.grid else ("reader-1", "reader-2")
        for reader in readers:
            dice = Dice(f"{self.track.name} {reader}")
            careful = Model(reader, 0.95, None, careless=False)
            drawn = [
                row
                | {
                    "status": "annotated",
                    "_blob": self._mark(dice, careful, row, true=True)["_blob"],
                }
                for row in truth.lesions
                if careful.finds(dice, 0.4)
            ]
            self.write(
                folder / "readers" / reader,
                Side([{"case_id": row["case_id"]} for row in truth.cases], drawn),
            )
        seal_synthetic(folder, self.rules, labels)
        return folder

    def submission(self, out: Path, model: Model) -> Path:
        """Write a model's submission. Returns its folder."""
        folder = out / f"{self.track.name}_{model.name}"
        self.write(folder, self.predictions(model), slip=4 * (1.1 - model.skill))
        write_header(folder, self.rules, model)
        return folder
