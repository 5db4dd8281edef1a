track: kidney
cases:
  - name: a centre 5 mm off is a hit with no overlap, and is shown as such
    shows: true_positive
    clauses: [KID-1, SAFE-5]
    package: {grid: {spacing: [1, 1, 2.5]}}
    reference: &small [{blocks: [[8, 11, 8, 11, 8, 10]]}]
    predictions: [{blocks: [[8, 11, 8, 11, 10, 12]]}]
    expect: {tp: 1, dice: 0, distance_only_hits: 1}
  - name: a second hit is false here, though lung ignores it
    shows: false_positive
    clauses: [KID-2, SAFE-6]
    reference: *small
    predictions: [{blocks: [[8, 11, 8, 11, 8, 10]], confidence: 0.2}, {blocks: [[12, 14, 8, 11, 8, 10]], confidence: 0.9}]
    expect: {tp: 1, fp: 1, ignored: 0, displaced_matches: 1, ap: 0.5}
  - name: per threshold, the confident one is first scored alone
    clauses: [GEN-9]
    rules: {"value: single": "value: per_threshold"}
    reference: *small
    predictions: [{blocks: [[8, 11, 8, 11, 8, 10]], confidence: 0.2}, {blocks: [[12, 14, 8, 11, 8, 10]], confidence: 0.9}]
    expect: {tp: 1, fp: 1, ap: 1}
  - name: more pairs beat a better overlap
    clauses: [GEN-5]
    reference: [{blocks: [[10, 13, 5, 8, 5, 8]]}, {blocks: [[15, 18, 5, 8, 5, 8]]}]
    predictions: [{blocks: [[10, 14, 5, 8, 5, 8]]}, {blocks: [[6, 9, 5, 8, 5, 8]]}]
    expect: {tp: 2, matched_iou: 0}
  - name: staging needs the primary, matched and called malignant
    clauses: [KID-2, KID-3, KID-4, GEN-8]
    reference:
      - {case_id: a, blocks: &here [[2, 8, 2, 8, 2, 8]], malignant: true, subtype: papillary, features: [necrosis]}
      - {case_id: b, blocks: *here, malignant: true, subtype: papillary, features: [necrosis]}
      - {case_id: c, blocks: *here, malignant: true, subtype: papillary, primary: true}
      - {case_id: c, blocks: &there [[25, 33, 25, 33, 20, 28]], malignant: true, subtype: papillary}
      - {case_id: d, blocks: *here, malignant: false}
    predictions:
      - {case_id: a, blocks: *here, malignant: 0.9, subtype: 乳头状癌, features: {necrosis: 1}}
      - {case_id: b, blocks: *here, malignant: 0.49, subtype: papillary, features: {necrosis: 1}}
      - {case_id: c, blocks: *there, malignant: 0.9, subtype: papillary}
    expect: {misclassified: 1, malignant_accuracy: 0.4, subtype_accuracy: 0.3333333, features_f1: 0.5, dice: 0.6}
  - name: a row whose label no voxel has
    shows: invalid_format
    reference: *small
    predictions: [{blocks: [[8, 11, 8, 11, 8, 10]]}, {label: 9}]
    expect: {invalid_cases: 1, tp: 0, fn: 1}
  - name: a cropped prediction goes back where it was
    clauses: [MET-14]
    reference: *small
    submission: {grid: {size: [6, 6, 6], origin: [7, 7, 7]}}
    predictions: [{blocks: [[1, 4, 1, 4, 1, 3]]}]
    expect: {matched_dice: 1, reoriented_cases: 1, resampled_cases: 0}
  - name: an exported centre within a voxel passes
    reference: [{blocks: *here, x: 5.4, y: 4, z: 4.5}]
    expect: {fn: 1}
  - name: an exported centre two voxels off does not
    reference: [{blocks: *here, x: 6.5, y: 4.5, z: 4.5}]
    rejected: [centre_mismatch]
  - name: a limit holds at a spacing that 32 bits cannot store
    clauses: [GEN-2]
    package: {grid: {spacing: [0.2, 0.2, 0.2]}}
    reference: [{blocks: [[0, 2, 0, 2, 0, 2]]}]
    predictions: [{blocks: [[25, 27, 0, 2, 0, 2]]}]
    expect: {tp: 1}
