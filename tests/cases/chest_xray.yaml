track: chest_xray
cases:
  - name: two findings in one place both stand
    shows: borrowing
    clauses: [CXR-1]
    reference: [{<<: &box {x_min: 10, y_min: 10, x_max: 40, y_max: 40}, finding: Mass}, {<<: *box, finding: Cavity}]
    predictions:
      - {<<: *box, finding: Mass, confidence: 0.9}
      - {<<: *box, finding: 空洞, confidence: 0.5}
      - {<<: *box, x_max: 38, finding: Mass, confidence: 0.1}
    submission: {threshold: 0.3}
    expect: {tp: 2, suppressed: 1, below_threshold: 0}
  - name: each tier's limit, and the diffuse one
    shows: true_positive
    clauses: [CXR-2, CXR-3, CXR-5]
    reference:
      - {case_id: a, finding: Nodule, x_min: 0, y_min: 0, x_max: 10, y_max: 2}
      - {case_id: b, finding: Nodule, x_min: 0, y_min: 0, x_max: 10, y_max: 3}
      - {case_id: c, finding: Nodule, x_min: 0, y_min: 0, x_max: 10, y_max: 30}
      - {case_id: d, finding: Emphysema, x_min: 0, y_min: 0, x_max: 100, y_max: 30}
    predictions:
      - {case_id: a, finding: Nodule, x_min: 0, y_min: 0, x_max: 3, y_max: 2}
      - {case_id: b, finding: Nodule, x_min: 0, y_min: 0, x_max: 4, y_max: 3}
      - {case_id: c, finding: Nodule, x_min: 0, y_min: 0, x_max: 4.9, y_max: 30, confidence: 0.1}
      - {case_id: d, finding: Emphysema, x_min: 0, y_min: 0, x_max: 25, y_max: 30}
    expect:
      {tp: 3, map: 0.8333333, map_small: 1, map_medium: 1, map_large: 0.5, localisation_iou_focal: 0.35,
       localisation_iou_diffuse: 0.25, coco_map50: 0}
  - name: a wrong name is false and missed, and its finding stays outside map
    shows: false_positive
    clauses: [CXR-4]
    package: {cases: [a, b]}
    reference: [{<<: *box, finding: Nodule}]
    predictions: [{<<: *box, finding: Calcification}, {<<: *box, case_id: b, finding: Calcification}]
    expect: {fp: 2, fn: 1, misclassified: 1, map: 0, fp_Calcification: 2, localisation_iou_any_class: 1, localisation_iou_focal: null}
  - name: the attributes and the three weights
    # Detection 1. Attributes: 0.9, 0.5, an AUC of 1 and a kappa of 1. Localisation 1.
    clauses: [CXR-6, CXR-7, CXR-8, CXR-9]
    reference:
      - {<<: *box, case_id: a, finding: Mass, max_diameter_mm: 30}
      - {<<: *box, case_id: b, finding: Mass, max_diameter_mm: 50}
      - {<<: *box, case_id: c, finding: PleuralEffusion, effusion_grade: 1}
      - {<<: *box, case_id: d, finding: PleuralEffusion, effusion_grade: 2}
    predictions:
      - {<<: *box, case_id: a, finding: Mass, max_diameter_mm: 33, effusion_grade: 1}
      - {<<: *box, case_id: b, finding: Mass, max_diameter_mm: 45}
      - {<<: *box, case_id: c, finding: PleuralEffusion, effusion_grade: 1, max_diameter_mm: 9}
      - {<<: *box, case_id: d, finding: PleuralEffusion, effusion_grade: 2}
    expect: {max_diameter_mm_error: 0.1, max_diameter_mm_spearman_score: 0.5, forbidden_fields: 2, clinical_score: 0.9625}
  - name: with enough masses, their ranks count
    # Ranks 1, 2, 3 against 1, 3, 2 give ρ = 0.5.
    clauses: [CXR-6]
    rules: {"spearman_full_sample: {value: 10": "spearman_full_sample: {value: 3"}
    reference:
      - {<<: *box, case_id: a, finding: Mass, max_diameter_mm: 30}
      - {<<: *box, case_id: b, finding: Mass, max_diameter_mm: 40}
      - {<<: *box, case_id: c, finding: Mass, max_diameter_mm: 50}
    predictions:
      - {<<: *box, case_id: a, finding: Mass, max_diameter_mm: 30}
      - {<<: *box, case_id: b, finding: Mass, max_diameter_mm: 48}
      - {<<: *box, case_id: c, finding: Mass, max_diameter_mm: 47}
    expect: {max_diameter_mm_spearman_score: 0.75}
  - name: a width and height where corners belong
    shows: invalid_format
    reference: [{<<: *box, finding: Mass}]
    predictions: [{finding: Mass, x_min: 50, y_min: 50, x_max: 30, y_max: 30}]
    expect: {invalid_cases: 1, fp: 0, fn: 1}
  - name: pixels pick their tier in mm²
    # 400 px² at 0.2 mm is 16 mm², where 0.35 is enough.
    package: {units: px, cases: [{case_id: a, spacing_x: 0.2, spacing_y: 0.2}]}
    reference: [{finding: Nodule, x_min: 0, y_min: 0, x_max: 20, y_max: 20}]
    predictions: [{finding: Nodule, x_min: 0, y_min: 0, x_max: 4, y_max: 1.4}]
    expect: {tp: 1}
  - name: withholding a diameter does not take a found mass out of the ranks
    reference: [{<<: *box, case_id: a, finding: Mass, max_diameter_mm: 30}, {<<: *box, case_id: b, finding: Mass, max_diameter_mm: 40}]
    predictions: [{<<: *box, case_id: a, finding: Mass, max_diameter_mm: 30}, {<<: *box, case_id: b, finding: Mass}]
    expect: {max_diameter_mm_spearman_score: 0.5}
