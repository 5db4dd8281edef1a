track: glioma
cases:
  - name: each mask is scored on its own, and the two groups are weighted
    # (1/2 + 1 + 1) / 3 of 60, and necrosis's AUC of 1/2 is all of 40.
    clauses: [GLI-2, GLI-3, GLI-5]
    shows: true_positive
    package: &labelled
      cases:
        - {case_id: a, status: reviewed, tumour: 1, necrosis: 1}
        - {case_id: b, status: reviewed, tumour: 1, necrosis: 0}
        - {case_id: c, status: reviewed, tumour: 0, necrosis: 1}
      maps:
        structures/core/a: {1: [[0, 6, 0, 4, 0, 4]]}
        structures/flair/a: {1: [[0, 10, 0, 10, 0, 10]]}
    submission:
      cases: &answers
        - {case_id: a, tumour: 0.9, necrosis: 0.4}
        - {case_id: b, tumour: 0.8, necrosis: 0.4}
        - {case_id: c, tumour: 0.1}
      maps: &drawn
        structures/core/a: {1: [[0, 2, 0, 4, 0, 4]]}
        structures/flair/a: {1: [[0, 10, 0, 10, 0, 10]]}
    expect: {core_dice: 0.5, flair_dice: 1, flair_nsd: 1, flair_hd95_mm: 0, tumour_auc: 1, necrosis_auc: 0.5, clinical_score: 0.7}
  - name: a false alarm costs the tumour's AUC, and no other finding
    clauses: [GLI-3, GLI-4]
    shows: false_positive
    package: *labelled
    submission:
      cases:
        - {case_id: a, tumour: 0.9, necrosis: 0.9}
        - {case_id: b, tumour: 0.6, necrosis: 0.2}
        - {case_id: c, tumour: 0.7, necrosis: 0}
    expect: {tumour_auc: 0.5, necrosis_auc: 1, metrics/necrosis_auc/n: 2, core_dice: 0}
  - name: a null finding of a tumour is wrong
    clauses: [GLI-4]
    package: *labelled
    submission:
      cases: [{case_id: a, tumour: 0.2}, {case_id: b, tumour: 0.8, necrosis: 0.1}, {case_id: c, tumour: 0.1}]
    expect: {necrosis_auc: 0, invalid_cases: 0}
  - name: another affine makes both masks score 0, and the findings stand
    clauses: [GLI-1]
    package: *labelled
    submission: {cases: *answers, maps: *drawn, grid: {origin: [0, 0, 1]}}
    expect: {core_dice: 0, flair_dice: 0, tumour_auc: 1, void_segmentations: 1, invalid_cases: 0, resampled_cases: 0}
  - name: so does a value other than 0 and 1, in one of them
    clauses: [GLI-1]
    package: *labelled
    submission:
      cases: *answers
      maps:
        structures/core/a: {255: [[0, 6, 0, 4, 0, 4]]}
        structures/flair/a: {1: [[0, 10, 0, 10, 0, 10]]}
    expect: {core_dice: 0, flair_dice: 0, tumour_auc: 1, void_segmentations: 1}
  - name: a grade that does not exist makes the case invalid
    clauses: [GEN-7]
    shows: invalid_format
    package: *labelled
    submission:
      cases: [{case_id: a, tumour: 0.9, who_grade: 5}, {case_id: b, tumour: 0.8}, {case_id: c, tumour: 0.1}]
      maps: *drawn
    expect: {invalid_cases: 1, flair_dice: 0, tumour_auc: 0.5}
  - name: a forged case is not scored clinically
    clauses: [TOT-2]
    package:
      cases: [{case_id: a, status: reviewed, tumour: 1}, {case_id: b, status: reviewed, tumour: 0, stitched: true}]
    submission: {cases: [{case_id: a, tumour: 0.9, stitched: 0.1}, {case_id: b, stitched: 0.9}]}
    expect: {cases: 1, forged_cases: 1, stitched_score: 1, tumour_auc: null}
