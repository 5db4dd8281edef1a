track: thyroid
cases:
  - name: frames weigh the same, however large the nodule is on them
    # IoU 1 and 1/4; pooled by area it would be 0.28.
    shows: true_positive
    clauses: [THY-1, THY-2, THY-5]
    package: &clip {grid: {size: [40, 36, 6]}, cases: [{case_id: a, frames: 1;4;6}]}
    reference: &nodule [{blocks: [[0, 4, 0, 4, 0, 1], [0, 20, 0, 20, 3, 4]]}]
    predictions: [{blocks: [[0, 4, 0, 4, 0, 1], [0, 10, 0, 10, 3, 4]]}]
    expect: {tp: 1, matched_iou: 0.625, dice: 0.7}
  - name: unannotated frames are in no IoU
    shows: borrowing
    clauses: [THY-3]
    package: *clip
    reference: *nodule
    predictions:
      - {blocks: [[0, 4, 0, 4, 0, 1], [0, 20, 0, 20, 1, 5]]}
      - {blocks: [[30, 36, 30, 36, 1, 3]]}
    expect: {matched_iou: 1, ignored: 1, fp: 0}
  - name: a stray annotated frame pulls a match under the limit
    shows: false_positive
    package: *clip
    reference: *nodule
    predictions: [{blocks: [[0, 20, 0, 20, 3, 6]]}]
    expect: {tp: 0, fp: 1}
  - name: a half-size mask is not resampled
    shows: invalid_format
    clauses: [THY-4]
    package: *clip
    submission: {grid: {size: [20, 18, 6], spacing: [2, 2, 1], origin: [0.5, 0.5, 0]}}
    reference: *nodule
    predictions: [{blocks: [[0, 2, 0, 2, 0, 1], [0, 10, 0, 10, 3, 4]]}]
    expect: {invalid_cases: 1, tp: 0}
  - name: a miss leaves the grading, and a bad confidence is repaired
    # First group: Dice, AP, malignancy and kappa are 2/3, 2/3, 1 and 1. Second: location's AUC is 1.
    clauses: [THY-6, THY-7, THY-8]
    package: {grid: {size: [40, 36, 1]}}
    reference:
      - {case_id: a, blocks: &still [[0, 9, 0, 9, 0, 1]], malignant: true, ti_rads: 5, location: 峡部}
      - {case_id: b, blocks: *still, malignant: false, ti_rads: 2, location: 1}
      - {case_id: c, blocks: *still, malignant: true, ti_rads: 4, location: 2}
    predictions:
      - {case_id: a, blocks: *still, confidence: .nan, malignant: 0.7, ti_rads: 5, location: {7: 0.9}}
      - {case_id: b, blocks: *still, confidence: null, malignant: 0.2, ti_rads: 2.0, location: {1: 0.9}}
    expect: {repaired_confidences: 2, invalid_cases: 0, ti_rads_kappa: 1, ti_rads_coverage: 0.6666667, clinical_score: 0.9}
  - name: a header that is one pixel off moves nothing
    package: {grid: {size: [1280, 20, 1]}}
    submission: {grid: {size: [1280, 20, 1], origin: [1, 0, 0]}}
    reference: &sliver [{blocks: [[2, 4, 2, 10, 0, 1]]}]
    predictions: *sliver
    expect: {dice: 1}
