# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: breast
version: v1
source: >-
  A published commentary on the preliminary round of the 2026 全国医保影像AI识图大赛, and nothing else.

checklist:
  matching: >-
    A hit has IoU ≥ {tier_iou}, from the smallest reference areas up, cut at {tier_bounds} mm² (BRE-1).
  matching_zh: "按参考面积以 {tier_bounds} mm² 分档，IoU 依次不低于 {tier_iou} 为命中（BRE-1）。"
  one_to_one: >-
    Mutual bests first, then Hungarian, blind to kind (BRE-2).
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    The annotation's `primary`, or a case's only lesion; never the model's choice.
  nulls: >-
    Margin is null except on masses, and the calcification fields except on calcifications (BRE-6). A null
    in a matched prediction is `zero`.
  invalid: >-
    A bad value, box or polygon, or an unreadable mask (GEN-7). A field on the wrong kind does not.

clauses:
  BRE-1:
    status: given
    text: >-
      A hit has IoU ≥ {tier_iou}, from the smallest reference areas up, cut at {tier_bounds} mm².
  BRE-2:
    status: assumed
    text: >-
      Admissible pairs that are each other's highest IoU are kept first; the rest are matched, Hungarian.
      Kind plays no part.
  BRE-3:
    status: given
    text: >-
      Reference polygons and masks are scored by Dice, and rectangles by IoU, in separate means.
  BRE-4:
    status: given
    text: >-
      Malignancy is scored on primary lesions.
  BRE-5:
    status: given
    text: >-
      Morphology and distribution are scored on every reference calcification, primary or not.
  BRE-6:
    status: assumed
    text: >-
      Margin belongs to masses and the calcification fields to calcifications. On another predicted kind a
      value is unused and counts in `forbidden_fields`.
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
  tier_bounds: {value: [30, 300], clause: BRE-1, status: assumed}
  tier_iou: {value: [0.3, 0.4, 0.5], clause: BRE-1, status: assumed}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: MET-7, status: assumed}
  size_bounds: {value: [30, 300], clause: MET-12, status: assumed}
  min_shared_volume: {value: 0.9, clause: MET-14, status: given}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

attributes:
  polygon_dice: {kind: overlap, clause: BRE-3, status: given}
  rectangle_iou: {kind: overlap, clause: BRE-3, status: given}
  kind:
    kind: name
    clause: BRE-6
    status: assumed
    classes:
      mass: 肿块
      calcification: 钙化
      asymmetry: 不对称
      architectural_distortion: 结构扭曲
  malignant: {kind: binary, metrics: [auc_pr], clause: BRE-4, status: given}
  margin:
    kind: class
    metrics: [accuracy, auc]
    clause: BRE-6
    status: assumed
    classes:
      circumscribed: 清晰
      obscured: 遮蔽
      microlobulated: 微小分叶
      indistinct: 模糊
      spiculated: 毛刺
  calcification_morphology:
    kind: class
    metrics: [accuracy, auc]
    clause: BRE-5
    status: assumed
    classes:
      typically_benign: 典型良性
      amorphous: 无定形
      coarse_heterogeneous: 粗糙不均质
      fine_pleomorphic: 细小多形性
      fine_linear_branching: 细线分枝状
  calcification_distribution:
    kind: class
    metrics: [accuracy, auc]
    clause: BRE-5
    status: assumed
    classes: {diffuse: 弥漫, regional: 区域性, grouped: 成簇, linear: 线样, segmental: 段样}

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - from: detection
    to: polygon_dice
    only: {geometry: [polygon, mask]}
    miss: zero
    clause: BRE-3
    status: assumed
  - {from: detection, to: rectangle_iou, only: {geometry: box}, miss: zero, clause: BRE-3, status: assumed}
  - {from: detection, to: primary, only: {primary: true}, miss: zero, clause: BRE-4, status: assumed}
  - {from: primary, to: malignant, miss: zero, clause: BRE-4, status: assumed}
  - from: detection
    to: mass
    only: {kind: mass}
    called: {kind: mass}
    miss: zero
    clause: BRE-6
    status: assumed
  - {from: mass, to: margin, miss: zero, clause: BRE-6, status: assumed}
  - from: detection
    to: calcification
    only: {kind: calcification}
    called: {kind: calcification}
    miss: zero
    clause: BRE-5
    status: assumed
  - {from: calcification, to: calcification_morphology, miss: zero, clause: BRE-5, status: assumed}
  - {from: calcification, to: calcification_distribution, miss: zero, clause: BRE-5, status: assumed}

score:
  - name: detection and malignancy
    weight: 60
    metrics: [ap, malignant_auc_pr]
    clause: TOT-1
    status: assumed
  - name: the rest
    weight: 40
    metrics: [polygon_dice, rectangle_iou, margin_accuracy, margin_auc, calcification_morphology_accuracy, calcification_morphology_auc, calcification_distribution_accuracy, calcification_distribution_auc]
    clause: TOT-1
    status: assumed
