"""Each tool, from two folders of files to {case and label: [Dice, HD95, ASSD]}.

Only labels that both sides have are scored.

The peers read with SimpleITK, and are told the labels, which lesionscore has to find.
HD95 is the directed one, which is the only one that mikan-rs has.
"""

import json
import math

COLUMNS = ("dice", "hd95_directed_mm", "assd_mm")


def _pairs(folder):
    import SimpleITK as sitk

    for case, labels in json.loads((folder / "labels.json").read_text()).items():
        yield (
            case,
            labels,
            *(
                sitk.ReadImage(folder / side / f"{case}.nii.gz")
                for side in ("reference", "prediction")
            ),
        )


def lesionscore(folder):
    from lesionscore import api

    rows = api.quick_masks(
        folder / "reference", folder / "prediction", bootstrap=0, workers=1
    ).tables["cases"]
    both = rows.filter(rows["empty"].is_null()).select("case_id", "label", *COLUMNS)
    return {f"{case} {label}": values for case, label, *values in both.iter_rows()}


def exacta(folder):
    import SimpleITK as sitk
    from exacta.functional import evaluate

    found, wanted = {}, {"dice": {}, "hd95": {"combine": "max"}, "assd": {}}
    for case, labels, reference, prediction in _pairs(folder):
        arrays = (sitk.GetArrayFromImage(image)[None] for image in (prediction, reference))
        scores = evaluate(
            *arrays,
            metrics=wanted,
            spacing=reference.GetSpacing()[::-1],
            num_classes=4 if max(labels) > 1 else 2,
            include_background=False,
        )
        found |= {
            f"{case} {label}": [float(scores[name][0, label - 1]) for name in wanted]
            for label in labels
        }
    return found


def mikan_rs(folder):
    """It works in 32 bits, and takes the image's edge for no boundary."""
    import mikan

    found, wanted = {}, ["dice", "hd95", "assd"]
    for case, labels, reference, prediction in _pairs(folder):
        evaluator = mikan.Evaluator(reference, prediction)
        if len(labels) == 1:
            found[f"{case} {labels[0]}"] = list(evaluator.labels(labels[0]).metrics(wanted))
        else:
            scores = evaluator.labels(labels).metrics(wanted)
            found |= {
                f"{case} {label}": [scores[str(label)][name] for name in wanted] for label in labels
            }
    return found


def inflating_alone(folder):
    from zlib_ng import gzip_ng

    for path in folder.glob("*/*.nii.gz"):
        with gzip_ng.open(path) as file:
            while file.read(2**19):
                pass


def write_labels(folder):
    labels = {}
    for key in lesionscore(folder):
        case, label = key.split()
        labels.setdefault(case, []).append(int(label))
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder


def at_an_edge(folder):
    from lesionscore.formats.masks import read_labels

    return {
        f"{path.name.removesuffix('.nii.gz')} {label}"
        for path in folder.glob("*/*.nii.gz")
        for label, mask in read_labels(path).masks.items()
        if mask.touches_edge
    }


def disagreements(ours, theirs, tolerance=1e-5):
    assert ours.keys() == theirs.keys()
    return [
        (key, mine, other)
        for key in ours
        for mine, other in zip(ours[key], theirs[key], strict=False)
        if not math.isclose(mine, other, rel_tol=tolerance, abs_tol=1e-6)
    ]
