track: lung
cases:
  - name: the limit, its floor and its ceiling are all inclusive
    shows: true_positive
    clauses: [LUNG-1, GEN-2, GEN-3]
    reference: &sizes
      - {case_id: a, x: 0.1, y: 0, z: 0, diameter_mm: 15}
      - {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 2}
      - {case_id: c, x: 0, y: 0, z: 0, diameter_mm: 45}
    predictions: [{case_id: a, x: 5.5, y: 7.2, z: 0}, {case_id: b, x: 0, y: -2, z: 0}, {case_id: c, x: 0, y: 9, z: 12}]
    expect: {tp: 3, fp: 0}
  - name: a hair beyond each is a miss
    shows: false_positive
    clauses: [LUNG-1]
    reference: *sizes
    predictions: [{case_id: a, x: 9.101, y: 0, z: 0}, {case_id: b, x: 0, y: -2.001, z: 0}, {case_id: c, x: 0, y: 0, z: 15.001}]
    expect: {tp: 0, fp: 3, fn: 3}
  - name: the confident mark takes its nearest nodule, though crossing would find both
    shows: borrowing
    clauses: [LUNG-2, GEN-12]
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 10}, {x: 9, y: 0, z: 0, diameter_mm: 10}]
    predictions: [{x: 4, y: 0, z: 0, confidence: 0.9}, {x: -1, y: 0, z: 0, confidence: 0.6}]
    expect: {tp: 1, fn: 1, fp: 0, ignored: 1}
  - name: a miss is zero downstream, not chance
    # With 0.5 the missed malignant nodule would outrank the benign one.
    shows: borrowing
    clauses: [LUNG-4, LUNG-5, LUNG-6, GEN-8]
    reference: &staged
      - {case_id: a, x: 0, y: 0, z: 0, diameter_mm: 20, malignant: true, location: Pleura, t_stage: 1}
      - {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 20, malignant: true, location: Pleura, t_stage: 2}
      - {case_id: c, x: 0, y: 0, z: 0, diameter_mm: 20, malignant: false, location: LeftUpperLobe/Anterior, t_stage: 3}
    predictions: &staging
      - {case_id: a, x: 0, y: 0, z: 0, malignant: 0.8, location: {Pleura: 1}, t_stage: {1: 1}}
      - {case_id: c, x: 0, y: 0, z: 0, malignant: 0.3, location: {LeftUpperLobe/Anterior: 1}}
    expect: {malignant_auc: 0.5, location_accuracy: 0.6666667, t_stage_accuracy: 0.5, t_stage_kappa: 0.4285714}
  - name: a site's v2 may exclude a missed stage
    clauses: [LUNG-6, SAFE-1]
    rules: {"to: t_stage, miss: zero": "to: t_stage, miss: excluded"}
    reference: *staged
    predictions: *staging
    expect: {t_stage_accuracy: 1, t_stage_coverage: 0.5, provenance/rules: v2}
  - name: a percentage voids its own case
    shows: invalid_format
    clauses: [GEN-7]
    reference: *staged
    predictions: [{case_id: a, x: 0, y: 0, z: 0, malignant: 80}, {case_id: a, x: 60, y: 0, z: 0}, {case_id: b, x: 0, y: 0, z: 0}]
    expect: {invalid_cases: 1, tp: 1, fp: 0, fn: 2}
  - name: a mask's diameter sets the limit for a point
    # One row of 10 voxels at 2 mm by 1 mm: the axes are 20 and 1, so the limit is 6.3 mm.
    clauses: [GEN-1]
    package: {grid: {spacing: [2, 1, 3]}}
    reference: [{case_id: a, blocks: &rod [[0, 10, 4, 5, 2, 3]]}, {case_id: b, blocks: *rod}]
    predictions: [{case_id: a, x: 9, y: 10.3, z: 6}, {case_id: b, x: 9, y: 10.4, z: 6}]
    expect: {tp: 1, fp: 1}
  - name: pixels become mm by the case's spacing
    package: {cases: [{case_id: a, spacing_x: 0.5, spacing_y: 0.7, spacing_z: 2.5}]}
    reference: [{x: 50, y: 70, z: 25, diameter_mm: 3}]
    submission: {units: px}
    predictions: [{x: 100, y: 100, z: 10}]
    expect: {tp: 1}
  - name: voxel indices on a mask's grid, and a false mark where there is none
    package: {cases: [a, b], grid: {spacing: [0.5, 0.7, 2.5], origin: [-100, 40, 7]}}
    reference: [{blocks: [[4, 7, 4, 7, 4, 5]]}]
    submission: {units: px}
    predictions: [{x: 5, y: 5, z: 4}, {case_id: b, x: 5, y: 5, z: 4}]
    expect: {tp: 1, fp: 1}
