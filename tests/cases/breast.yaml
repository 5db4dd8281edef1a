track: breast
cases:
  - name: a polygon's own area picks the tier, not its box's
    # The triangle has 200 mm², so 0.45 is enough. Its box has 400.
    shows: true_positive
    clauses: [BRE-1, BRE-3]
    reference:
      - {case_id: a, kind: mass, polygon: [[0, 0], [20, 0], [0, 20]]}
      - {case_id: b, kind: mass, x_min: 0, y_min: 0, x_max: 10, y_max: 10}
    predictions: [{kind: mass, x_min: 0, y_min: 0, x_max: 10, y_max: 9}]
    expect: {tp: 1, matched_iou: 0.45, polygon_dice: 0.6206897, rectangle_iou: 0}
  - name: a mutual best is kept, and the other two stay apart
    shows: false_positive
    clauses: [BRE-2]
    reference:
      - {kind: mass, x_min: 0, y_min: 0, x_max: 30, y_max: 30}
      - {kind: mass, x_min: 0, y_min: 10, x_max: 30, y_max: 40}
    predictions:
      - {kind: asymmetry, x_min: 0, y_min: 1, x_max: 30, y_max: 31}
      - {kind: mass, x_min: 0, y_min: -9, x_max: 30, y_max: 21}
    expect: {tp: 1, fp: 1, fn: 1}
  - name: a mask meets a box
    package: {grid: {size: [40, 36, 1], spacing: [2, 0.5, 1], origin: [1, 0.25, 0]}}
    reference: [{kind: mass, blocks: [[0, 10, 0, 20, 0, 1]]}]
    predictions: [{kind: mass, x_min: 0, y_min: 0, x_max: 20, y_max: 6}]
    expect: {tp: 1, matched_iou: 0.6, polygon_dice: 0.75}
  - name: calcifications count beside the primary, and malignancy only on it
    shows: borrowing
    clauses: [BRE-4, BRE-5]
    reference:
      - {<<: &mass {x_min: 0, y_min: 0, x_max: 25, y_max: 25, kind: mass}, primary: true, malignant: true}
      - {<<: &speck {x_min: 50, y_min: 0, x_max: 55, y_max: 5, kind: 钙化}, malignant: false, calcification_distribution: grouped}
      - {<<: *speck, case_id: b, malignant: false, calcification_distribution: linear}
    predictions:
      - {<<: *mass, malignant: 0.3}
      - {<<: *speck, malignant: 0.9, calcification_distribution: 成簇}
    expect: {malignant_auc_pr: 1, metrics/malignant_auc_pr/n: 2, calcification_distribution_accuracy: 0.5}
  - name: a margin on a calcification is counted and unused
    clauses: [BRE-6]
    reference: [{<<: *mass, margin: obscured}]
    predictions: [{<<: *mass, kind: calcification, margin: obscured}]
    expect: {tp: 1, forbidden_fields: 1, margin_accuracy: 0, invalid_cases: 0}
  - name: a polygon with no area
    shows: invalid_format
    reference: [*mass]
    predictions: [{kind: mass, polygon: [[0, 0], [5, 5], [10, 10]]}]
    expect: {invalid_cases: 1, fn: 1}
  - name: a box in pixels meets a mask of the same pixels
    package: {units: px, cases: [{case_id: a, spacing_x: 0.1, spacing_y: 0.1}], grid: {size: [40, 36, 1], spacing: [0.1, 0.1, 1]}}
    reference: [{kind: mass, x_min: 2, y_min: 2, x_max: 10, y_max: 10}]
    predictions: [{kind: mass, blocks: [[2, 10, 2, 10, 0, 1]]}]
    expect: {rectangle_iou: 1}
