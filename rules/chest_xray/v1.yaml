# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: chest_xray
version: v1
source: >-
  The organiser's 初赛评审规则简要说明 for the 2026 全国医保影像AI识图大赛, in a team's public copy.

checklist:
  matching: >-
    A focal finding is hit at IoU ≥ {tier_iou}, from the smallest reference areas up, cut at {tier_bounds}
    mm²; a diffuse one at {diffuse_iou} (CXR-2).
  matching_zh: "局灶征象按参考面积以 {tier_bounds} mm² 分档，IoU 依次不低于 {tier_iou}；弥漫征象不低于 {diffuse_iou}（CXR-2）。"
  one_to_one: >-
    NMS within each finding above IoU {nms_iou}, then Hungarian within each finding (CXR-1, CXR-2).
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    None. There is no T stage (CXR-8).
  nulls: >-
    The diameter is null except on Mass, and the grade except on PleuralEffusion (CXR-8). A null in a
    matched prediction is `zero`.
  invalid: >-
    A bad value, an unknown finding or a box turned inside out (GEN-7).

clauses:
  CXR-1:
    status: given
    text: >-
      Before any threshold, a box is suppressed by a more confident, surviving box of its finding with IoU
      above {nms_iou}.
  CXR-2:
    status: given
    text: >-
      A focal finding is hit at IoU ≥ {tier_iou}, from the smallest reference areas up, cut at {tier_bounds}
      mm²; a diffuse one at {diffuse_iou}. Matching is Hungarian within each finding.
  CXR-3:
    status: given
    text: >-
      `map` is the mean AP of the findings that have a reference; `map_small`, `map_medium` and `map_large`
      use the tiers of area.
  CXR-4:
    status: assumed
    text: >-
      Leftovers are matched again, blind to finding, at the reference's limit. Those pairs count in
      `misclassified`, and stay misses and false positives.
  CXR-5:
    status: given
    text: >-
      Localisation is the mean IoU of matched pairs: focal, diffuse, and all with the misclassified pairs
      added.
  CXR-6:
    status: given
    text: >-
      Diameter error is over all reference masses. On those correctly found, the Spearman score is (ρ + 1)/2
      from {spearman_full_sample} masses, 0.5 for fewer or an undefined ρ, and left out below
      {spearman_least_sample}.
  CXR-7:
    status: given
    text: >-
      The effusion grade is scored on all reference effusions.
  CXR-8:
    status: given
    text: >-
      A diameter on anything but Mass, or a grade on anything but PleuralEffusion, counts in
      `forbidden_fields`.
  CXR-9:
    status: given
    text: >-
      The clinical score has three weighted groups.
  GEN-5:
    status: assumed
    text: >-
      Among admissible pairs, the assignment takes the most pairs, then the largest total IoU, then the
      smallest total centre distance.
  GEN-7:
    status: assumed
    text: >-
      A bad value or file makes its case invalid: its predictions are discarded and its lesions missed.
  GEN-9:
    status: given
    text: >-
      Curve matching is `{curve_matching}`. `single` labels predictions by one matching of them all;
      `per_threshold` matches afresh at every confidence.
  GEN-11:
    status: given
    text: >-
      A binary attribute is called from probability {binary_cut}. An unlabelled attribute is not tested; a
      labelled one that is never delivered scores 0.
  GEN-13:
    status: assumed
    text: >-
      A reference row marked `ignore` is no lesion, and a spare prediction that hits it is ignored.
  MET-7:
    status: given
    text: >-
      `cpm` is the mean FROC sensitivity at {fp_levels} false positives per case.
  MET-8:
    status: assumed
    text: >-
      With several classes, an area is one-vs-rest, weighted by prevalence.
  MET-9:
    status: assumed
    text: >-
      Kappa is quadratic over the full scale, and a `zero` takes the farthest grade. Multi-label F1 is per
      lesion, at {binary_cut}.
  MET-12:
    status: assumed
    text: >-
      Size strata are cut at {size_bounds} mm². In one, predictions matched outside it are ignored and all
      false positives count.
  SAFE-3:
    status: given
    text: >-
      Attributes scored at over {crowded_fp_per_case} false positives per case raise a flag.
  TOT-1:
    status: assumed
    text: >-
      `clinical_score` is the weighted mean of the groups, with equal weights inside each. Kappa is floored
      at 0, and an error e scores max(0, 1 − e).
  TOT-3:
    status: assumed
    text: >-
      `authenticity_score` is the harmonic mean of three PR areas: non-human and stitched images between the
      recalls {forgery_recall_range}, divided by that width, and duplicate pairs.
  TOT-4:
    status: given
    text: >-
      With authenticity S, its weight is W = {authenticity_weight} + {authenticity_penalty} (1 − S), and
      `total_score` = 100 (S W + clinical (1 − W)).

values:
  nms_iou: {value: 0.5, clause: CXR-1, status: given}
  tier_bounds: {value: [30, 300], clause: CXR-2, status: given}
  tier_iou: {value: [0.3, 0.4, 0.5], clause: CXR-2, status: given}
  diffuse_iou: {value: 0.25, clause: CXR-2, status: given}
  diffuse_findings: {value: [Fibrosis, AirBronchogram, Infiltration, Edema, Emphysema, MediastinalWidening, Cardiomegaly], clause: CXR-2, status: given}
  spearman_full_sample: {value: 10, clause: CXR-6, status: given}
  spearman_least_sample: {value: 2, clause: CXR-6, status: given}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: MET-7, status: assumed}
  size_bounds: {value: [30, 300], clause: MET-12, status: assumed}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

attributes:
  finding:
    kind: name
    clause: CXR-3
    status: given
    classes:
      Consolidation: 片状模糊
      Atelectasis: 肺不张
      Bronchiectasis: 支气管扩张
      Mass: 肺部肿块
      Nodule: 肺结节
      Cavity: 空洞
      Calcification: 肺内钙化
      PleuralThickening: 胸膜增厚
      PleuralEffusion: 胸腔积液
      Pneumothorax: 气胸
      Fibrosis: 纤维条索影
      AirBronchogram: 空气支气管征
      Infiltration: 间质性改变
      Edema: 肺水肿
      Emphysema: 肺气肿
      MediastinalWidening: 纵隔增宽
      Cardiomegaly: 心影增大
  max_diameter_mm: {kind: measurement, metrics: [error], clause: CXR-6, status: given}
  effusion_grade:
    kind: grade
    metrics: [auc, kappa]
    clause: CXR-7
    status: given
    classes: {"1": "", "2": "", "3": ""}

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - {from: detection, to: max_diameter_mm, only: {finding: Mass}, miss: zero, clause: CXR-6, status: given}
  - from: detection
    to: effusion_grade
    only: {finding: PleuralEffusion}
    miss: zero
    clause: CXR-7
    status: given

score:
  - name: detection
    weight: 60
    metrics: [map, map_small, map_medium, map_large]
    clause: CXR-9
    status: given
  - name: attributes
    weight: 25
    metrics: [max_diameter_mm_error, max_diameter_mm_spearman_score, effusion_grade_auc, effusion_grade_kappa]
    clause: CXR-9
    status: given
  - name: localisation
    weight: 15
    metrics: [localisation_iou_focal, localisation_iou_diffuse]
    clause: CXR-9
    status: given
