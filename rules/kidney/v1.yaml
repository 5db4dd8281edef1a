# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: kidney
version: v1
source: >-
  A published commentary on the preliminary round of the 2026 全国医保影像AI识图大赛, and nothing else.

checklist:
  matching: >-
    A hit has IoU ≥ {hit_iou}, or a centre within the larger of {hit_floor_mm} mm and {hit_radius_factor} ×
    the radius of a sphere of the reference's volume (KID-1).
  matching_zh: "IoU ≥ {hit_iou}，或中心距离不超过 {hit_floor_mm} mm 与等体积球半径的 {hit_radius_factor} 倍中的较大者，即为命中（KID-1）。"
  one_to_one: >-
    Hungarian (GEN-5), blind to class (KID-2).
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    The annotation's `primary`, or a case's only lesion; never the model's choice.
  nulls: >-
    Any attribute. A null in the reference leaves the sample; a null in a matched prediction is `zero`.
  invalid: >-
    A bad value, an unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  KID-1:
    status: given
    text: >-
      A hit has IoU ≥ {hit_iou}, or a centre within the larger of {hit_floor_mm} mm and {hit_radius_factor}
      × the radius of a sphere of the reference's volume.
  KID-2:
    status: assumed
    text: >-
      Matching is Hungarian and blind to class. A pair that disagrees on malignancy at {binary_cut} is a
      true positive, counted in `misclassified`.
  KID-3:
    status: given
    text: >-
      Malignancy is scored on all reference lesions.
  KID-4:
    status: given
    text: >-
      Subtype, stage and features are scored on malignant primary lesions, which must be both matched and
      called malignant.
  MET-1:
    status: given
    text: >-
      `dice` is the mean over reference lesions, with a miss as 0.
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
      Size strata are cut at {size_bounds} mm of maximum diameter. In one, predictions matched outside it
      are ignored and all false positives count.
  MET-14:
    status: given
    text: >-
      A prediction goes onto the reference's grid. The grids must share {min_shared_volume} of the smaller
      one's volume.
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
  hit_iou: {value: 0.5, clause: KID-1, status: given}
  hit_floor_mm: {value: 5, clause: KID-1, status: given}
  hit_radius_factor: {value: 0.5, clause: KID-1, status: given}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: MET-7, status: assumed}
  size_bounds: {value: [10, 40, 70], clause: MET-12, status: assumed}
  min_shared_volume: {value: 0.9, clause: MET-14, status: given}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

attributes:
  dice: {kind: overlap, clause: MET-1, status: given}
  malignant: {kind: binary, metrics: [auc, accuracy], clause: KID-3, status: given}
  subtype:
    kind: class
    metrics: [accuracy, auc]
    clause: KID-4
    status: assumed
    classes: {clear_cell: 透明细胞癌, papillary: 乳头状癌, chromophobe: 嫌色细胞癌, other: 其他}
  t_stage:
    kind: grade
    metrics: [accuracy, auc, kappa]
    clause: KID-4
    status: assumed
    classes: {"1": "", "2": "", "3": "", "4": ""}
  features:
    kind: multilabel
    metrics: [f1]
    clause: KID-4
    status: assumed
    classes:
      necrosis: 坏死
      venous_thrombus: 静脉癌栓
      perirenal_fat_invasion: 肾周脂肪侵犯
      sinus_invasion: 肾窦侵犯

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - {from: detection, to: dice, miss: zero, clause: MET-1, status: given}
  - {from: detection, to: malignant, miss: zero, clause: KID-3, status: given}
  - {from: detection, to: primary, only: {primary: true}, miss: zero, clause: KID-4, status: given}
  - from: primary
    to: called_malignant
    only: {malignant: true}
    called: {malignant: true}
    miss: zero
    clause: KID-4
    status: given
  - {from: called_malignant, to: subtype, miss: zero, clause: KID-4, status: given}
  - {from: called_malignant, to: t_stage, miss: zero, clause: KID-4, status: given}
  - {from: called_malignant, to: features, miss: zero, clause: KID-4, status: given}

score:
  - name: detection and malignancy
    weight: 60
    metrics: [ap, malignant_auc, malignant_accuracy]
    clause: TOT-1
    status: assumed
  - name: the rest
    weight: 40
    metrics: [dice, subtype_accuracy, subtype_auc, t_stage_accuracy, t_stage_auc, t_stage_kappa, features_f1]
    clause: TOT-1
    status: assumed
