track: own
cases:
  - name: boxes far apart in z are no hit
    clauses: [TASK-1]
    task: {geometry: box, hit: iou=0.1}
    reference: [&cube {x_min: 0, y_min: 0, z_min: 0, x_max: 10, y_max: 10, z_max: 10}]
    predictions: [{x_min: 0, y_min: 0, z_min: 200, x_max: 10, y_max: 10, z_max: 210}]
    expect: {tp: 0, fp: 1, fn: 1, ap: 0}
    absent: [matched_hd95_mm, total_score, clinical_score, map]
  - name: a label map's row is one lesion, and its pairs give the panoptic figures
    clauses: [TASK-2, TASK-8]
    task: {geometry: mask, hit: overlap, lesions: label}
    reference: [{blocks: [[0, 4, 0, 4, 0, 4], [10, 14, 0, 4, 0, 4]]}]
    predictions: [{blocks: [[0, 4, 0, 4, 0, 4]]}, {blocks: [[20, 24, 0, 4, 0, 4]]}]
    expect: {tp: 1, fp: 1, sq: 0.5, pq: 0.3333333}
  - name: a radius limit has its floor and its ceiling
    clauses: [TASK-3]
    task: {geometry: point, hit: radius=1}
    edits: {"- {measure: radius, limit: 1.0}": "- {measure: radius, limit: 1, floor: 3, ceiling: 8}"}
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 2}, {x: 100, y: 0, z: 0, diameter_mm: 30}]
    predictions: [{x: 3, y: 0, z: 0}, {x: 108.1, y: 0, z: 0}]
    expect: {tp: 1, fp: 1, fn: 1}
    absent: [sq, pq, matched_iou]
  - name: the reference's size selects the tier
    clauses: [TASK-3]
    task: {geometry: box, hit: iou=0.3}
    edits: {"- {measure: iou, limit: 0.3}": "- {measure: iou, limit: [0.1, 0.5], tiers: [1000]}"}
    reference: [*cube, {x_min: 50, y_min: 0, z_min: 0, x_max: 60, y_max: 10, z_max: 9}]
    predictions:
      - {x_min: 0, y_min: 0, z_min: 0, x_max: 10, y_max: 10, z_max: 3}
      - {x_min: 50, y_min: 0, z_min: 0, x_max: 60, y_max: 10, z_max: 3}
    expect: {tp: 1, fn: 1}
  - name: greedy lets the most confident mark take the lesion that another needed
    clauses: [TASK-4]
    task: {geometry: point, hit: distance=5, pairing: greedy}
    reference: &two [{x: 0, y: 0}, {x: 6, y: 0}]
    predictions: &marks [{x: 2, y: 0, confidence: 0.9}, {x: -2, y: 0, confidence: 0.5}]
    expect: {tp: 1, fp: 1, fn: 1}
  - name: hungarian finds both
    clauses: [TASK-4]
    task: {geometry: point, hit: distance=5}
    reference: *two
    predictions: *marks
    expect: {tp: 2, fp: 0}
  - name: a spare hit may be ignored
    clauses: [TASK-5]
    task: {geometry: point, hit: distance=5, pairing: greedy, extra_hits: ignore}
    reference: *two
    predictions: *marks
    expect: {tp: 1, fp: 0, fn: 1}
  - name: small lesions are ignored, and small false marks are dropped
    clauses: [TASK-6]
    task: {geometry: mask, hit: overlap, min_size: 27}
    reference: [{blocks: [[0, 3, 0, 3, 0, 3]]}, {blocks: [[10, 12, 0, 2, 0, 2]]}]
    predictions:
      - {blocks: [[0, 1, 0, 1, 0, 1]]}
      - {blocks: [[10, 16, 0, 6, 0, 6]]}
      - {blocks: [[30, 32, 0, 2, 0, 2]]}
    expect: {tp: 1, fp: 0, fn: 0, dropped: 1, small_lesions: 1}
  - name: classes match apart, and map is their mean
    clauses: [TASK-7]
    task: {geometry: point, hit: distance=5, classes: true}
    reference: [{x: 0, y: 0, class: a}, {x: 50, y: 0, class: b}]
    predictions: [{x: 0, y: 0, class: a, confidence: 0.5}, {x: 50, y: 0, class: a}]
    expect: {tp: 1, fp: 1, fn: 1, map: 0.25}
  - name: attributes named like our own columns change no match, and a miss costs them
    task: {geometry: box, hit: iou=0.5, min_size: 100}
    edits:
      "# attributes:": |
        attributes:
          volume: {kind: binary, metrics: [accuracy]}
          size: {kind: binary, metrics: [accuracy]}
      "# graph:": |
        graph:
          - {from: detection, to: volume, miss: zero}
          - {from: detection, to: size, miss: excluded}
    reference:
      - {<<: *cube, volume: true, size: false}
      - {<<: *cube, case_id: b, volume: true, size: false}
    predictions: [{<<: *cube, volume: 0.9, size: 0.1}]
    expect: {tp: 1, fn: 1, volume_accuracy: 0.5, size_accuracy: 1}
