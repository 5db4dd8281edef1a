track: aneurysm
cases:
  - name: 3 mm and 5 mm are both the middle tier
    # Rods of 6 and 10 voxels at 0.5 mm. 2.5 mm aside is a hit, and 3 mm is not.
    shows: true_positive
    clauses: [ANE-1, ANE-2]
    package: &fine {grid: {spacing: [0.5, 0.5, 0.5]}}
    reference:
      - {case_id: a, blocks: [[4, 10, 4, 5, 4, 5]]}
      - {case_id: b, blocks: &five [[4, 14, 4, 5, 4, 5]]}
      - {case_id: c, blocks: *five}
    predictions:
      - {case_id: a, blocks: [[4, 10, 9, 10, 4, 5]]}
      - {case_id: b, blocks: [[4, 14, 9, 10, 4, 5]]}
      - {case_id: c, blocks: [[4, 14, 10, 11, 4, 5]]}
    expect: {tp: 2, fp: 1}
  - name: lung's 15 mm does not reach a large aneurysm
    shows: borrowing
    clauses: [ANE-2, GEN-12]
    reference: [{blocks: [[2, 30, 2, 30, 2, 28]]}]
    predictions: [{blocks: [[19, 21, 15, 17, 14, 16]]}]
    expect: {tp: 0, fp: 1, fn: 1}
  - name: splitting in bulk
    shows: false_positive
    clauses: [ANE-3]
    reference:
      - {case_id: a, blocks: &whole [[2, 12, 2, 8, 2, 8]]}
      - {case_id: b, blocks: *whole}
      - {case_id: c, blocks: *whole}
    predictions:
      - {case_id: a, blocks: &most [[2, 9, 2, 8, 2, 8]]}
      - {case_id: a, blocks: &rest [[10, 12, 2, 8, 2, 8]]}
      - {case_id: b, blocks: *most}
      - {case_id: b, blocks: *rest}
      - {case_id: c, blocks: *most}
      - {case_id: c, blocks: *rest}
    expect: {tp: 3, fp: 3, split_lesions: 3, flags: [split_review]}
  - name: ranks out of order, or touching labels, void a case; equal volumes do not
    shows: invalid_format
    clauses: [ANE-4]
    reference: [{case_id: a, blocks: *whole}, {case_id: b, blocks: *whole}, {case_id: c, blocks: *whole}]
    predictions:
      - {case_id: a, blocks: *rest}
      - {case_id: a, blocks: *most}
      - {case_id: b, blocks: *most}
      - {case_id: b, blocks: [[9, 12, 2, 8, 2, 8]]}
      - {case_id: c, blocks: [[20, 30, 20, 26, 20, 26]]}
      - {case_id: c, blocks: *whole}
    expect: {invalid_cases: 2, tp: 1, fp: 1}
  - name: a miss leaves the thrombus sample, and is chance for rupture
    clauses: [ANE-5, ANE-6]
    reference:
      - {case_id: a, blocks: *whole, ruptured: true, thrombus: true}
      - {case_id: b, blocks: *whole, ruptured: false, thrombus: false}
    predictions: [{case_id: b, blocks: *whole, ruptured: 0.4, thrombus: 0.1}]
    expect: {ruptured_auc: 1, thrombus_accuracy: 1, thrombus_coverage: 0.5}
  - name: measurements are zero for a miss, not chance, and only on saccular lesions
    # Errors 0.1, 0.2 and 1.
    shows: borrowing
    clauses: [ANE-7, MET-10, SAFE-4]
    reference: &measured
      - {case_id: a, blocks: *whole, shape: saccular, height_mm: 10, dome: [5, 5, 5]}
      - {case_id: b, blocks: *whole, shape: saccular, height_mm: 10, dome: [5, 5, 5]}
      - {case_id: c, blocks: *whole, shape: saccular, height_mm: 10, dome: [5, 5, 5]}
      - {case_id: d, blocks: *whole, shape: irregular, height_mm: 3}
    predictions:
      - {case_id: a, blocks: *whole, height_mm: 11, dome: [5, 5, 7], neck: null, neck_width_mm: null}
      - {case_id: b, blocks: *whole, height_mm: 8, dome: null, neck: null, neck_width_mm: null}
      - {case_id: d, blocks: *whole, height_mm: 30, dome: null, neck: null, neck_width_mm: null}
    expect: {height_mm_error: 0.2, height_mm_mean_error: 0.4333333, dome_success: 0.3333333, invalid_cases: 0}
  - name: an absent key is not a null
    clauses: [ANE-8]
    reference: *measured
    predictions: [{case_id: d, blocks: *whole, height_mm: null, dome: null, neck: null}]
    expect: {invalid_cases: 1, tp: 0}
