"""Synthetic boxes at the size of COCO's val2017, written as its files and a detector's are."""

import json

import numpy as np

CLASSES, OBJECTS, DETECTIONS = 80, 7.4, 100  # the last two are for each image


def write_coco(folder, images=5000, seed=0):
    random = np.random.default_rng(seed)
    ids = np.sort(random.choice(images * 100, images, replace=False))
    shares = 1 / np.arange(1, CLASSES + 1)

    def drawn(count):
        sides = np.clip(random.lognormal(4, 0.9, (count, 2)), 2, 400)
        corners = random.uniform(size=(count, 2)) * ([640, 480] - sides)
        return np.hstack([corners, sides]), 1 + random.choice(
            CLASSES, count, p=shares / sum(shares)
        )

    annotations, detections = [], []
    for image in ids.tolist():
        boxes, classes = drawn(random.poisson(OBJECTS))
        for box, kind in zip(boxes.round(2).tolist(), classes.tolist(), strict=True):
            outline = (box[:2] + random.uniform(size=(25, 2)) * box[2:]).round(2).ravel().tolist()
            annotations.append(
                {"segmentation": [outline], "area": 0.6 * box[2] * box[3]}
                | {"iscrowd": int(random.uniform() < 0.01), "image_id": image, "bbox": box}
                | {"category_id": kind, "id": len(annotations) + 1}
            )
        marks, named = drawn(DETECTIONS)
        scores = random.beta(1, 9, DETECTIONS)
        near = np.tile(np.arange(len(boxes)), 3)[:DETECTIONS]
        error = random.normal(0, 0.1, (len(near), 4)) * np.tile(boxes[near, 2:], 2)
        marks[: len(near)], named[: len(near)] = np.abs(boxes[near] + error), classes[near]
        scores[: len(near)] = random.beta(2, 2, len(near))
        rows = zip(named.tolist(), marks.round(2).tolist(), scores.round(5).tolist(), strict=True)
        detections += [
            {"image_id": image, "category_id": kind, "bbox": box, "score": score}
            for kind, box, score in sorted(rows, key=lambda row: -row[2])
        ]
    dataset = {
        "info": {},
        "images": [
            {"id": image, "file_name": f"{image:012d}.jpg", "width": 640, "height": 480}
            for image in random.permutation(ids).tolist()
        ],
        "annotations": annotations,
        "categories": [{"id": kind, "name": f"class {kind}"} for kind in range(1, CLASSES + 1)],
    }
    files = folder / "instances.json", folder / "detections.json"
    for path, document in zip(files, (dataset, detections), strict=True):
        path.write_text(json.dumps(document))
    return files
