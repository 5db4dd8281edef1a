track: lung
cases:
  - name: tied confidences are one point, wherever the rows stand
    clauses: [GEN-4, MET-5, MET-6]
    reference: &one [{x: 0, y: 0, z: 0, diameter_mm: 10}]
    predictions: [{x: 1, y: 0, z: 0}, {x: 70, y: 0, z: 0}]
    expect: {ap: 0.5, sensitivity: 1, ppv: 0.5, f1: 0.6666667, fp_per_case: 1}
  - name: the FROC is linear along a tie, and takes the top of a step
    # (0, 1/3), then a tie to (1/2, 2/3), level to 1 false positive per case, and up to 1 there.
    clauses: [MET-7, LUNG-3]
    package: {cases: [a, b]}
    reference: &three [{x: 0, y: 0, z: 0, diameter_mm: 5}, {x: 40, y: 0, z: 0, diameter_mm: 12}, {x: 80, y: 0, z: 0, diameter_mm: 12}]
    predictions:
      - {x: 40, y: 0, z: 0, confidence: 0.9}
      - {x: 80, y: 0, z: 0, confidence: 0.7}
      - {case_id: b, x: 0, y: 0, z: 0, confidence: 0.7}
      - {case_id: b, x: 50, y: 0, z: 0, confidence: 0.6}
      - {x: 0, y: 0, z: 0, confidence: 0.2}
    expect:
      sensitivity_at_0.125_fp: 0.4166667
      sensitivity_at_0.25_fp: 0.5
      sensitivity_at_1_fp: 1
      cpm: 0.7976190
      cpm_under_10mm: 0.5714286
      metrics/sensitivity_at_0.5_fp/threshold: 0.7
  - name: a case that was listed is not missing, and one that was not still counts
    clauses: [GEN-6]
    package: {cases: ["01", "1", "2"]}
    reference: [{case_id: "01", x: 0, y: 0, z: 0, diameter_mm: 9}]
    submission: {cases: [{case_id: "1"}]}
    expect: {cases: 3, missing_cases: 2, fn: 1, fn_undelivered: 1, ppv: null, metrics/ppv/reason: no prediction was scored}
  - name: the threshold binds counts and not curves
    clauses: [GEN-10]
    reference: *one
    predictions: [{x: 0, y: 0, z: 0, confidence: 0.3}]
    submission: {threshold: 0.31}
    expect: {tp: 0, fn: 1, below_threshold: 1, ap: 1}
  - name: unlabelled, never delivered, and left out once
    clauses: [GEN-11]
    reference:
      - {case_id: a, x: 0, y: 0, z: 0, diameter_mm: 9, malignant: true, density: Solid}
      - {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 9, malignant: false, density: Solid}
      - {case_id: c, x: 0, y: 0, z: 0, diameter_mm: 9}
    predictions: [{case_id: a, x: 0, y: 0, z: 0, density: {实性: 0.6}}, {case_id: b, x: 0, y: 0, z: 0}, {case_id: c, x: 0, y: 0, z: 0}]
    expect:
      signs_f1: null
      metrics/signs_f1/reason: not tested
      malignant_auc: 0
      density_accuracy: 0.5
      metrics/density_accuracy/n: 2
      flags: [undelivered_malignant]
  - name: an ignored finding absorbs only what no nodule takes
    clauses: [GEN-13]
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 10}, {x: 7, y: 0, z: 0, diameter_mm: 10, ignore: true, status: pending}]
    predictions: [{x: 5, y: 0, z: 0}, {x: 10, y: 0, z: 0}]
    expect: {tp: 1, fp: 0, fn: 0, ignored: 1}
  - name: classes are weighted by prevalence, and a tie takes the first listed
    # Solid: 0.9 and 0.5 against 0.5 give 3/4. PartSolid: 0.5 against 0.1 and 0.5 gives 3/4.
    clauses: [MET-8, MET-9]
    reference:
      - {case_id: a, x: 0, y: 0, z: 0, diameter_mm: 9, density: Solid, signs: []}
      - {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 9, density: Solid, signs: [Cavity, HaloSign]}
      - {case_id: c, x: 0, y: 0, z: 0, diameter_mm: 9, density: PartSolid, signs: [Cavity]}
    predictions:
      - {case_id: a, x: 0, y: 0, z: 0, density: {Solid: 0.9, PartSolid: 0.1}, signs: {Cavity: 0.49}}
      - {case_id: b, x: 0, y: 0, z: 0, density: {PartSolid: 0.5, Solid: 0.5}, signs: {Cavity: 0.5}}
      - {case_id: c, x: 0, y: 0, z: 0, density: {PartSolid: 0.5, Solid: 0.5}, signs: {HaloSign: 1}}
    expect: {density_auc: 0.75, density_accuracy: 0.6666667, signs_f1: 0.5555556}
  - name: one patient's scans are drawn together
    # Every resample is that one patient. The unseen one gives Beta(2, 6), mirrored above.
    clauses: [MET-11]
    bootstrap: 100
    package: {cases: [{case_id: a, patient_id: p}, {case_id: b, patient_id: p}]}
    reference: &two [{case_id: a, x: 0, y: 0, z: 0, diameter_mm: 4}, {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 10}]
    predictions: [{x: 0, y: 0, z: 0}]
    expect: {metrics/sensitivity/ci_low: 0.0366926, metrics/sensitivity/ci_high: 0.9633074, metrics/sensitivity/undefined_resamples: 0}
  - name: strata by size and by centre
    clauses: [MET-12]
    package: {cases: [{case_id: a, Centre: 南宁}, {case_id: b, Centre: 柳州}]}
    reference: *two
    predictions: [{x: 0, y: 0, z: 0}, {case_id: b, x: 0, y: 0, z: 0}, {case_id: b, x: 50, y: 0, z: 0}]
    expect:
      strata/size/under 6 mm/metrics/fp_per_case/value: 0.5
      strata/size/10 to 30 mm/metrics/sensitivity/n: 1
      strata/centre/南宁/metrics/ppv/value: 1
      strata/centre/柳州/metrics/fp_per_case/value: 1
  - name: missing benign nodules flatters the AUC, and the matched AUC shows it
    clauses: [SAFE-2, LUNG-4]
    reference:
      - {case_id: a, x: 0, y: 0, z: 0, diameter_mm: 9, malignant: true}
      - {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 9, malignant: false}
      - {case_id: c, x: 0, y: 0, z: 0, diameter_mm: 9, malignant: false}
    predictions: [{case_id: a, x: 0, y: 0, z: 0, malignant: 0.4}, {case_id: b, x: 0, y: 0, z: 0, malignant: 0.7}]
    expect: {malignant_auc: 0.5, malignant_matched_auc: 0}
  - name: attributes won by a flood of marks are flagged
    clauses: [SAFE-3]
    rules: {"crowded_fp_per_case: {value: 8": "crowded_fp_per_case: {value: 1"}
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 9, malignant: true}]
    predictions: [{x: 0, y: 0, z: 0, malignant: 1}, {x: 30, y: 0, z: 0}, {x: 60, y: 0, z: 0}]
    expect: {flags: [attributes_at_high_fp_rate]}
  - name: the total, with forged images outside the clinical score
    # Clinical: 0.4 × 1 + 0.2 × 0 + 0.4 × 1. Authenticity: the harmonic mean of 1, 1/2 and 1.
    clauses: [TOT-1, TOT-2, TOT-3, TOT-4, TOT-5, LUNG-7]
    package:
      cases: [{case_id: a}, {case_id: b, not_human: true}, {case_id: c, stitched: true}, {case_id: d, duplicate_of: a}]
    reference:
      - {x: 0, y: 0, z: 0, diameter_mm: 9, malignant: true, density: Solid, pathology: Squamous}
      - {case_id: d, x: 0, y: 0, z: 0, diameter_mm: 9}
    predictions:
      - {x: 0, y: 0, z: 0, malignant: 0.9, density: Solid, pathology: Other}
      - {case_id: b, x: 0, y: 0, z: 0}
    submission:
      cases: [{case_id: a, not_human: 0.1, stitched: 0.9}, {case_id: b, not_human: 0.8, stitched: 0}, {case_id: c, not_human: 0, stitched: 0.6}]
      pairs:
        - {case_id: a, duplicate_of: d, probability: 0.2}
        - {case_id: d, duplicate_of: a, probability: 0.7}
        - {case_id: b, duplicate_of: c, probability: 0.5}
    expect:
      {cases: 1, forged_cases: 3, fp: 0, fn: 0, clinical_score: 0.8, stitched_score: 0.5, duplicate_score: 1,
       authenticity_score: 0.75, total_score: 78.75, stitched_recall_at_10_fpr: 0, stitched_precision_at_15_recall: 0.5,
       duplicate_recall_at_10_fpr: 1, not_human_precision_at_15_recall: 1}
  - name: an unlisted duplicate pair ties with every other at 0
    clauses: [TOT-3]
    package: {cases: [{case_id: a}, {case_id: b}, {case_id: c}, {case_id: d, duplicate_of: a}]}
    submission: {pairs: [{case_id: b, duplicate_of: c, probability: 0.5}]}
    expect: {duplicate_score: 0.1666667, authenticity_score: null}
  - name: a group that is not tested leaves no clinical score
    clauses: [TOT-1]
    reference: *one
    predictions: [{x: 0, y: 0, z: 0}]
    expect: {clinical_score: null, total_score: null}
  - name: a bad value on a forged image still shows
    package: {cases: [{case_id: a}, {case_id: b, not_human: true}]}
    predictions: [{x: 0, y: 0, z: 0}, {case_id: b, x: 0, y: 0, z: 0, confidence: 87}]
    expect: {invalid_cases: 1, flags: [incomplete]}
  - name: a case's score is its highest confidence, and any mark calls it positive
    clauses: [MET-20, MET-21]
    package: {cases: [a, b, c, d]}
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 9}, {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 9}]
    predictions:
      - {x: 90, y: 0, z: 0, confidence: 0.95}
      - {x: 0, y: 0, z: 0, confidence: 0.2}
      - {case_id: c, x: 0, y: 0, z: 0, confidence: 0.45}
    expect:
      case_auc: 0.625
      case_sensitivity: 0.5
      case_specificity: 0.5
      case_ppv: 0.5
      case_npv: 0.5
      case_brier: 0.30125  # (0.05² + 1² + 0.45² + 0²) / 4
      case_ece: 0.375  # (0.05 + 0.45 + 2 × 0.5) / 4
  - name: the tables' own truth and probability come first
    clauses: [MET-20]
    package: {cases: [{case_id: a, positive: false}, {case_id: b, positive: true}]}
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 9}]
    predictions: [{x: 0, y: 0, z: 0}]
    submission: {cases: [{case_id: a, case_probability: 0.4}, {case_id: b, case_probability: 0.5}]}
    expect: {case_auc: 1, case_sensitivity: 1, case_specificity: 1}
  - name: a binary attribute is calibrated too
    clauses: [MET-21]
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 9, malignant: true}]
    predictions: [{x: 0, y: 0, z: 0, malignant: 0.75}]
    expect: {malignant_brier: 0.0625, malignant_ece: 0.25}
