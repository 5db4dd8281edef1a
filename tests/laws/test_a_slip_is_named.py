"""Law 5: a good prediction in another convention is refused with its cause. A bad one is scored."""

import json
import os
import re
import shlex

import numpy as np
import polars as pl
import pytest
import SimpleITK as sitk
from support.commands import lesionscore, read_json
from support.files import mark, nodule, write_image, write_package, write_submission

from lesionscore import api
from lesionscore.errors import Rejected
from lesionscore.execution import Runner
from lesionscore.formats.documents import read_yaml
from lesionscore.rules.task_options import TaskOptions
from lesionscore.scoring.plain_files.lesions import quick_track
from lesionscore.scoring.plain_files.pair import opened_plain_pair

BAD_MODELS = 1000 if "LESIONSCORE_SOAK" in os.environ else 100
SIDE = 512
# Each geometry's hit rule, and its number of axes.
ROWS = {
    "point": ("radius=1", 3),
    "box": ("iou=0.3", 2),
    "box in 3-D": ("iou=0.2", 3),
    "polygon": ("iou=0.3", 2),
}


def lesions(seed, rank, cases=8, each=2):
    """Each lesion's case, centre, sides and class."""
    random = np.random.default_rng(seed)
    count = cases * each
    centres = random.uniform(60, SIDE - 60, (count, rank)) - (SIDE / 2 if rank == 3 else 0)
    names = [f"c{number // each}" for number in range(count)]
    return (
        names,
        centres,
        random.uniform(12, 30, (count, rank)),
        random.choice(["cyst", "mass"], count),
    )


def table(geometry, names, centres, sides, classes, far=None):
    axes = "xyz"[: centres.shape[1]]
    low, high = centres - sides / 2, centres + sides / 2 if far is None else far
    if geometry == "point":
        shapes = {**dict(zip(axes, centres.T, strict=True)), "diameter_mm": sides.mean(axis=1)}
    elif geometry == "polygon":
        corners = zip(low.tolist(), high.tolist(), strict=True)
        shapes = {"polygon": [json.dumps([a, [b[0], a[1]], b, [a[0], b[1]]]) for a, b in corners]}
    else:
        shapes = {
            f"{axis}_{end}": side[:, at]
            for end, side in (("min", low), ("max", high))
            for at, axis in enumerate(axes)
        }
    return pl.DataFrame({"case_id": names, **shapes, "class": classes})


def quick(geometry, reference, marks, **options):
    marks = marks.with_columns(confidence=pl.int_range(pl.len()) / pl.len())
    return api.quick_lesions(
        reference, marks, hit=ROWS[geometry][0], bootstrap=0, workers=1, **options
    )


def swapped(values):
    return values[:, [1, 0, 2][: values.shape[1]]]


SLIPS = {
    "RAS": lambda c, s: (c * [-1, -1, 1][: c.shape[1]], s),
    "x and y swapped": lambda c, s: (swapped(c), swapped(s)),
    "x and z swapped": lambda c, s: (c[:, ::-1], s[:, ::-1]) if c.shape[1] == 3 else None,
    "y axis runs the other way": lambda c, s: (
        c * [1, -1, 1][: c.shape[1]] + [0, SIDE, 0][: c.shape[1]],
        s,
    ),
    "voxel indices": lambda c, s: ((c + SIDE) / [0.7, 0.7, 2.5], s) if c.shape[1] == 3 else None,
    "fractions of the image": lambda c, s: (c / SIDE, s / SIDE) if c.shape[1] == 2 else None,
    "another scale": lambda c, s: (c / 0.35, s / 0.35) if c.shape[1] == 2 else None,
}


@pytest.mark.parametrize("geometry", ROWS)
def test_each_usual_mistake_in_a_table(geometry):
    names, centres, sides, classes = lesions(1, ROWS[geometry][1])
    reference = table(geometry, names, centres, sides, classes)
    good = centres + np.random.default_rng(2).normal(0, 0.8, centres.shape)
    assert (
        quick(geometry, reference, table(geometry, names, good, sides, classes)).counts["fn"] == 0
    )
    for cause, slip in SLIPS.items():
        if changed := slip(good, sides):
            with pytest.raises(Rejected, match=cause):
                quick(geometry, reference, table(geometry, names, *changed, classes))
    for others in (
        np.where(classes == "cyst", "0", "1"),
        np.where(classes == "cyst", "mass", "cyst"),
    ):
        with pytest.raises(Rejected, match="their classes in another way"):
            quick(geometry, reference, table(geometry, names, good, sides, others), classes=True)
    if "box" in geometry:
        low = good - sides / 2
        for cause, far in (("give a width", sides), ("give their far corner", 2 * low + sides)):
            if cause == "give a width" or geometry == "box":
                with pytest.raises(Rejected, match=cause):
                    quick(geometry, reference, table(geometry, names, good, sides, classes, far))
        with pytest.raises(Rejected, match="give their centre"):
            quick(geometry, reference, table(geometry, names, good + sides / 2, sides, classes))


def test_slices_counted_from_one():
    names, centres, sides, classes = lesions(1, 3)
    sides[:, 2] = 1
    sides_of_both = (
        table("box in 3-D", names, np.add(centres, [0, 0, step]), sides, classes) for step in (0, 1)
    )
    with pytest.raises(Rejected, match="counted from 1"):
        quick("box in 3-D", *sides_of_both, units="px")


@pytest.mark.parametrize("miss", [(50, 0, 0), (0, 0, 5.5), (20, 20, 20)])
def test_a_steady_miss_is_no_slip(miss):
    names, centres, sides, classes = lesions(1, 3, each=1)
    centres[:], sides[:] = (20, 20, 20), 10
    both = (table("point", names, places, sides, classes) for places in (centres, centres + miss))
    assert quick("point", *both).counts["tp"] == 0


def volumes(seed, cases=5):
    random = np.random.default_rng(seed)
    arrays = np.zeros((cases, 16, 40, 40), np.uint8)
    for array in arrays:
        for label, (y, x) in enumerate([(2, 12), (14, 2)], 1):
            z, down, across = random.integers(0, 3, 3)
            array[1 + z : 4 + z, y + down : y + down + 5, x + across : x + across + 5] = label
    return arrays


def folder(path, arrays, **header):
    header = {"spacing": (0.8, 0.8, 2.0), "origin": (-50.0, 20.0, 7.0)} | header
    for number, array in enumerate(arrays):
        write_image(path / f"c{number}.nii.gz", np.ascontiguousarray(array), **header)
    return path


MASK_SLIPS = {
    "RAS": lambda a: a[:, :, ::-1, ::-1],
    "x axis runs": lambda a: a[..., ::-1],
    "z axis runs": lambda a: a[:, ::-1],
    "x and z swapped": lambda a: a.transpose(0, 3, 2, 1),
}


@pytest.mark.parametrize("options", [{}, {"hit": "iou=0.1"}], ids=["labels", "lesions"])
def test_each_usual_mistake_in_masks(tmp_path, options):
    score = api.quick_lesions if options else api.quick_masks
    arrays = volumes(1)
    binary = (arrays == 1).astype(np.uint8)
    trials = [(cause, arrays, slip(arrays), {}) for cause, slip in MASK_SLIPS.items()]
    trials += [
        ("x and y swapped", binary, binary.transpose(0, 1, 3, 2), {}),
        ("inverted", binary, 1 - binary, {}),
        ("lost their header", arrays, arrays, {"spacing": (1, 1, 1), "origin": (0, 0, 0)}),
    ]
    if not options:
        trials.append(("their labels in another way", arrays, (3 - arrays) % 3, {}))
    for number, (cause, truth, predicted, header) in enumerate(trials):
        sides = (
            folder(tmp_path / f"r{number}", truth),
            folder(tmp_path / f"p{number}", predicted, **header),
        )
        with pytest.raises(Rejected, match=cause):
            score(*sides, bootstrap=0, workers=1, **options)
        as_given = score(*sides, bootstrap=0, workers=1, as_given=True, **options)
        assert "does_not_fit" in as_given.summary.flags


def test_only_the_chosen_labels_count(tmp_path):
    arrays = volumes(1)
    arrays[:, :, 30:, :] = 3  # it looks the same either way
    sides = folder(tmp_path / "r", arrays), folder(tmp_path / "p", arrays[:, ::-1])
    with pytest.raises(Rejected, match="z axis"):
        api.quick_masks(*sides, labels=[1, 2], bootstrap=0, workers=1)


def test_each_option_that_a_refusal_names_mends_it(tmp_path):
    names, centres, sides, classes = lesions(1, 3)
    for case in set(names):
        write_image(
            tmp_path / "IMAGES" / f"{case}.nii.gz",
            np.zeros((2, 2, 2), np.uint8),
            (0.7, 0.7, 2.5),
            (-SIDE,) * 3,
        )
    other_classes = np.where(classes == "cyst", "mass", "cyst")
    table("point", names, centres, sides, classes).write_csv(tmp_path / "r.csv")
    commands = []
    for number, (places, named) in enumerate(
        [(SLIPS[name](centres, sides)[0], classes) for name in ("RAS", "voxel indices")]
        + [(centres, other_classes), (centres, np.where(classes == "cyst", "a b", "1"))]
    ):
        table("point", names, places, sides, named).write_csv(tmp_path / f"{number}.csv")
        commands.append(["lesions", "r.csv", f"{number}.csv", "--hit", "radius=1", "--classes"])
    arrays = volumes(1)
    binary = (arrays == 1).astype(np.uint8)
    for name, truth, predicted in (("i", binary, 1 - binary), ("n", arrays, (3 - arrays) % 3)):
        commands.append(
            ["masks", folder(tmp_path / f"r{name}", truth), folder(tmp_path / name, predicted)]
        )
    for number, command in enumerate(commands):
        command = ["quick", *command, "--out", f"out{number}", "--bootstrap", 0, "--workers", 1]
        said = " ".join(lesionscore(*command, cwd=tmp_path, status=3).split())
        option = re.search(r"for plain files, give (.*?)\. To score", said)[1]
        lesionscore(*command, *shlex.split(option), cwd=tmp_path)
        scores = read_json(tmp_path / f"out{number}" / "scores.json")
        assert scores["metrics"][scores["headline"]]["value"] == 1, option


def bad_marks(random, names, centres, sides, classes):
    """Marks that are sprayed, far off, at one place, or in the right place with any class."""
    kind = random.integers(5)
    low, high = centres.min(axis=0), centres.max(axis=0)
    repeats = 1 if kind > 1 else random.choice([1, 3, 30])
    names, centres, sides = (
        np.repeat(names, repeats),
        *(np.repeat(each, repeats, 0) for each in (centres, sides)),
    )
    places = [
        random.uniform(low, high, centres.shape),
        centres + random.normal(0, random.choice([15, 40, 100]), centres.shape),
        np.tile(random.uniform(low, high), (len(centres), 1)),
        random.permutation(centres),
        centres,
    ][kind]
    return (
        names,
        places,
        sides * random.uniform(0.7, 1.5),
        random.choice(sorted(set(classes)), len(names)),
    )


def test_no_bad_model_is_refused_in_a_table():
    from lesionscore.inputs.drafts.contents import contents_of
    from lesionscore.scoring.steps.fit.reading import what_was_read

    tried = 0
    with Runner(1) as runner:
        for seed in range(BAD_MODELS * 8 // 10):
            random = np.random.default_rng([seed, 1])
            geometry = list(ROWS)[seed % len(ROWS)]
            hit, rank = ROWS[geometry]
            names, centres, sides, _ = lesions(
                seed, rank, random.integers(3, 12), random.integers(1, 4)
            )
            # In a small field, many marks hit by luck.
            centres *= random.choice([1, 0.3, 0.15])
            classes = random.choice(list("abcdefgh")[: random.integers(2, 9)], len(names))
            truth = names, centres, sides, classes
            task = TaskOptions(hit=hit, classes=bool(seed % 3 == 0), dimensions=rank)
            sides_of_both = table(geometry, *truth), table(geometry, *bad_marks(random, *truth))
            with opened_plain_pair(*sides_of_both, {}) as pair:
                drafts = pair.drafts(quick_track(task, geometry.split()[0], "mm"))
                fit = what_was_read(*contents_of(*drafts, runner), runner).fit
            assert fit.slip is None, seed
            tried += fit.share < 0.2
    assert tried > BAD_MODELS // 3


def test_no_bad_model_is_refused_in_masks():
    for seed in range(BAD_MODELS * 2 // 10):
        random = np.random.default_rng([seed, 2])
        truth = volumes(seed, random.integers(3, 7))
        if seed % 5 == 0:
            truth[:, :, :, 22:] = 1  # a large organ
        predicted = [
            random.random(truth.shape) < random.choice([0.01, 0.5, 0.99]),
            np.zeros_like(truth),
            np.ones_like(truth),
            np.array([np.roll(each, random.integers(5, 35, 3), (0, 1, 2)) for each in truth]),
        ][seed % 4].astype(np.uint8)
        epoch = api.Accumulator(**({"hit": "iou=0.1"} if seed % 3 == 0 else {}))
        epoch.add(truth, predicted, (2.0, 1.0, 1.0))
        assert "does_not_fit" not in epoch.result(bootstrap=0).summary.flags, seed


def test_check_says_what_it_read(tmp_path):
    cases = [f"c{number}" for number in range(12)]
    rows = [
        nodule(case, x=20 + 9 * at, y=-7 * at, malignant=at % 2 == 0)
        for at, case in enumerate(cases)
    ]
    package = write_package(tmp_path, rows=rows)
    half = [{"case_id": case} for case in cases[:6]]
    marks = [mark(row["case_id"], x=row["x"], y=row["y"]) for row in rows[:6]]
    said = lesionscore(
        "check", write_submission(tmp_path / "a", rows=marks, cases=half), "--package", package
    )
    for sentence in ("6 are delivered, 6 are missing", "will score 0: malignant", "find 100%"):
        assert sentence in " ".join(said.split())
    flipped = [each | {"x": -each["x"], "y": -each["y"]} for each in marks]
    submission = write_submission(tmp_path / "b", rows=flipped, cases=half)
    assert "RAS" in lesionscore("check", submission, "--package", package, status=3)


@pytest.mark.needs_whole_product
def test_a_repository_refuses_a_slip_flags_a_stored_one_and_keeps_test_labels_out(tmp_path):
    repository = api.Repository.init(tmp_path / "study", hidden_remote=tmp_path / "hidden")
    for set_name, seed in (("validation", 1), ("test", 2)):
        names, centres, sides, classes = lesions(seed, 3, 12, 1)
        names = [f"{set_name}-{name}" for name in names]
        for name, places in (
            ("labels", centres),
            ("ras", centres * [-1, -1, 1]),
            ("voxel", centres + SIDE),
        ):
            table("point", names, places, sides, classes).drop("class").write_csv(
                tmp_path / f"{name}.csv"
            )
        naming = {"track": "lung", "set_name": set_name}
        repository.push(tmp_path / "labels.csv", reviewed=True, labels=f"v{seed}", **naming)
        naming |= {"team": "t", "model": "m"}
        with pytest.raises(Rejected, match="voxel indices"):
            repository.push(tmp_path / "voxel.csv", **naming)
        if set_name == "validation":
            with pytest.raises(Rejected, match="RAS"):
                repository.push(tmp_path / "ras.csv", **naming)
            repository.push(tmp_path / "ras.csv", as_given=True, **naming)
        assert "find" not in " ".join(repository.push(tmp_path / "ras.csv", **naming).notes)
    repository.run(direct=True)
    flags = {
        name: read_json(repository.root / f"results/t1-lung/{name}/t/m/scores.json")["flags"]
        for name in ("validation", "test")
    }
    assert "does_not_fit" in flags["validation"] and "does_not_fit" not in flags["test"]


def mirrored(submission):
    """With x and y reversed. Masks keep their headers."""
    for path in submission.rglob("*.nii"):
        image = sitk.ReadImage(path)
        flipped = sitk.GetImageFromArray(sitk.GetArrayFromImage(image)[..., ::-1, ::-1].copy())
        flipped.CopyInformation(image)
        sitk.WriteImage(flipped, path)
    if (path := submission / "lesions.csv").exists():
        rows = pl.read_csv(path)
        ends = {
            "x": "x",
            "y": "y",
            "x_min": "x_max",
            "x_max": "x_min",
            "y_min": "y_max",
            "y_max": "y_min",
        }
        rows = rows.with_columns(
            **{name: -pl.col(other) for name, other in ends.items() if name in rows.columns}
        )
        if "polygon" in rows.columns:
            turned = (
                text and json.dumps((-np.array(json.loads(text))).tolist())
                for text in rows["polygon"]
            )
            rows = rows.with_columns(pl.Series("polygon", turned, pl.String))
        rows.write_csv(path)


@pytest.mark.needs_whole_product
def test_on_every_track_of_the_example(tmp_path):
    from lesionscore.demo.generator import generate

    generate(tmp_path)
    refused = set()
    for package in tmp_path.glob("t*_rules-v1_labels-v1"):
        track = read_yaml(package / "package.yaml")["track"]
        if track in ("triage", "glioma"):  # these have no coordinates to mend
            continue
        mirrored(model := tmp_path / f"{track}_improved")
        try:
            notes = api.check(model, package=package, rules=tmp_path / "rules", workers=1).notes
        except Rejected as rejected:
            assert "as in RAS" in str(rejected), track
            refused.add(track)
        else:
            # An organ in the middle of the image lies on its mirror image.
            percent = re.search(r"Fit: .*(?:find |of 0\.)(\d+)", " ".join(notes))[1]
            assert int(percent) >= 20, track
    assert refused >= {"lung", "kidney", "aneurysm", "breast", "thyroid", "chest_xray"}


def test_a_map_that_is_not_whole_says_which_classes_it_lacks():
    boxes = {"x_min": 0, "y_min": 0, "x_max": 9, "y_max": 9}
    reference = [
        {"case_id": f"c{at}", "class": ("cyst", "mass")[at % 2], **boxes} for at in range(8)
    ]
    marks = [row | {"class": str(at % 2), "confidence": 0.9} for at, row in enumerate(reference)]
    marks.append(marks[0] | {"class": "2", "x_min": 50, "x_max": 60})
    with pytest.raises(Rejected, match=r"--map 0=cyst --map 1=mass \(and the like .* open: 2"):
        api.quick_lesions(pl.DataFrame(reference), pl.DataFrame(marks), hit="iou=0.3", classes=True)


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_scored_without_being_turned(tmp_path, seed, monkeypatch):
    """Turning a mask of millions of specks would cost ten times what scoring it does."""
    from lesionscore.scoring.steps.fit import masks

    turned = []
    monkeypatch.setattr(masks, "_turned", lambda *given: turned.append(given))
    truth = np.zeros((1, 40, 40, 40), np.uint8)
    truth[:, 13:27, 13:27, 13:27] = 1
    noise = (np.random.default_rng(seed).random(truth.shape) < truth.mean()).astype(np.uint8)
    sides = folder(tmp_path / "r", truth), folder(tmp_path / "p", noise)
    result = api.quick_masks(*sides, bootstrap=0, workers=1)
    assert result.values["mean_dice"] < 0.1 and not turned
