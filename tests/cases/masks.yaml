track: masks
cases:
  - name: each label on its own, with the spacing of each axis
    # Label 1 gains the next slice, 4 mm away.
    shows: true_positive
    clauses: [SEG, MET-1, MET-2, MET-3, MET-13]
    package:
      cases: &one [{case_id: a, status: reviewed}]
      grid: {spacing: [0.5, 0.7, 4]}
      maps: {masks/a: &two_labels {1: [[3, 4, 3, 4, 3, 4]], 2: [[10, 14, 10, 14, 10, 12]]}}
    submission: {maps: {masks/a: {1: [[3, 4, 3, 4, 3, 5]], 2: [[10, 14, 10, 14, 10, 12]]}}}
    expect:
      {label_1_dice: 0.6666667, label_1_iou: 0.5, label_1_hd_mm: 4, label_1_hd95_mm: 3.6, label_1_hd95_directed_mm: 3.8,
       label_1_assd_mm: 1.3333333, label_1_nsd: 0.6666667, label_2_dice: 1, grid/spacing: 0.5x0.7x4, grid/unit: mm}
  - name: a label that only one side has costs the diagonal
    shows: false_positive
    clauses: [MET-4]
    package:
      cases: [{case_id: a, status: reviewed}, {case_id: b, status: reviewed}]
      grid: {size: [12, 15, 16]}
      maps: {masks/a: {}, masks/b: {}}
    submission: {maps: {masks/a: {5: [[0, 1, 0, 1, 0, 1]]}, masks/b: {}}}
    expect: {label_5_dice: 0, label_5_hd95_mm: 25, metrics/label_5_dice/n: 1, empty_reference: 1, empty_both: 1}
  - name: a lost header is an invalid case, scored as empty
    shows: invalid_format
    clauses: [MET-14]
    package: {cases: *one, grid: {origin: [-90, 40, 300]}, maps: {masks/a: *two_labels}}
    submission: {grid: {}, maps: {masks/a: *two_labels}}
    expect: {invalid_cases: 1, label_2_dice: 0, flags: [incomplete]}
  - name: a site's groups
    rules: {"label_groups: {value: {}": "label_groups: {value: {whole: [1, 2]}"}
    package: {cases: *one, maps: {masks/a: *two_labels}}
    submission: {maps: {masks/a: {2: [[3, 4, 3, 4, 3, 4]], 1: [[10, 14, 10, 14, 10, 12]]}}}
    expect: {label_1_dice: 0, label_whole_dice: 1}
  - name: an unreviewed case
    package: {cases: [{case_id: a, status: annotated}], maps: {masks/a: *two_labels}}
    rejected: [unreviewed_lesion]
  - name: unannotated voxels are scored on neither side, and their edge is no boundary
    clauses: [MET-18]
    package:
      format: 2
      ignore_label: 9
      cases: *one
      maps: {masks/a: {1: [[3, 9, 3, 9, 3, 6]], 9: [[0, 40, 0, 36, 6, 30]]}}
    submission: {maps: {masks/a: {1: [[3, 9, 3, 9, 3, 12]]}}}
    expect: {label_1_dice: 1, label_1_hd_mm: 0}
    absent: [label_9_dice]
  - name: a label that only the prediction has stays out of the headline
    clauses: [MET-19]
    package: {cases: *one, maps: {masks/a: *two_labels}}
    submission: {maps: {masks/a: {2: [[10, 14, 10, 14, 10, 12]], 7: [[0, 1, 0, 1, 0, 1]]}}}
    expect: {mean_dice: 0.5, label_7_dice: 0}
  - name: a rod that is predicted 2 mm too far along, by area, by volume and by centreline
    # At a tolerance of 2 mm, the whole of both surfaces agrees.
    clauses: [MET-15, MET-16, MET-17]
    rules:
      "  labels: {value: []": "  costly_metrics: {value: [surface_dice, surface_hd95_mm, cldice], clause: SEG}\n  label_tolerances_mm: {value: {'1': 2}, clause: SEG}\n  labels: {value: []"
    package: {cases: *one, maps: {masks/a: {1: [[3, 13, 3, 4, 3, 4]]}}}
    submission: {maps: {masks/a: {1: [[5, 15, 3, 4, 3, 4]]}}}
    expect:
      {label_1_surface_dice: 1, label_1_surface_hd95_mm: 1, label_1_cldice: 0.8, label_1_reference_ml: 0.01,
       label_1_volume_error_ml: 0}
  - name: a misspelt costly metric
    rules: {"  labels: {value: []": "  costly_metrics: {value: [surface_dise], clause: SEG}\n  labels: {value: []"}
    package: {cases: *one, maps: {masks/a: *two_labels}}
    rejected: [rule_mismatch]
