# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: aneurysm
version: v1
source: >-
  A published commentary on the preliminary round of the 2026 全国医保影像AI识图大赛, and nothing else.

checklist:
  matching: >-
    Three tiers by the reference's maximum diameter, cut at {tier_bounds} mm. From the smallest tier up, a
    hit has IoU ≥ {tier_iou} {tier_combination} a centre within {tier_distance_mm} mm (ANE-1, ANE-2).
  matching_zh: "按最大径以 {tier_bounds} mm 分三档；IoU 界限为 {tier_iou}，距离界限为 {tier_distance_mm} mm，组合方式 {tier_combination}（ANE-1、ANE-2）。"
  one_to_one: >-
    Hungarian (GEN-5). One fragment of a lesion matches, and the others are false positives (ANE-3).
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    The annotation's `primary`, or a case's only lesion; never the model's choice.
  nulls: >-
    Measurements and keypoints are null on fusiform and irregular lesions. A null is allowed where an absent
    key is not (ANE-7, ANE-8).
  invalid: >-
    A component whose value is not its rank by volume (ANE-4), or an absent measurement or keypoint key
    (ANE-8). A bad value, an unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  ANE-1:
    status: assumed
    text: >-
      The reference's maximum diameter, between centres of exposed voxel faces, picks one of three tiers.
      They are cut at {tier_bounds} mm, and both cuts belong to the middle tier.
  ANE-2:
    status: given
    text: >-
      From the smallest tier up, a hit has IoU ≥ {tier_iou} {tier_combination} a centre within
      {tier_distance_mm} mm. Matching is Hungarian.
  ANE-3:
    status: given
    text: >-
      Only one fragment of a lesion matches. A lesion that several predictions overlap counts in
      `split_lesions`; from {split_review_count} of them, and over {split_review_share} of the lesions
      touched, `split_review` is flagged.
  ANE-4:
    status: assumed
    text: >-
      Each 26-connected component of a submitted mask must hold its rank by falling volume, from 1. Equal
      volumes may come in either order.
  ANE-5:
    status: given
    text: >-
      Shape, thrombus, calcification and segment are scored on matched lesions.
  ANE-6:
    status: given
    text: >-
      Rupture is scored on the primary lesion, where a miss gets probability 0.5.
  ANE-7:
    status: given
    text: >-
      Measurements, and keypoints within {keypoint_tolerance_mm} mm, are scored on primary lesions that the
      reference calls saccular.
  ANE-8:
    status: given
    text: >-
      If the package labels any of those four fields, every predicted lesion must carry all four keys, null
      or not.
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
  tier_bounds: {value: [3, 5], clause: ANE-1, status: given}
  tier_iou: {value: [0.1, 0.25, 0.5], clause: ANE-2, status: assumed}
  tier_distance_mm: {value: [1.5, 2.5, 3.5], clause: ANE-2, status: assumed}
  tier_combination: {value: or, clause: ANE-2, status: assumed}
  split_review_count: {value: 3, clause: ANE-3, status: assumed}
  split_review_share: {value: 0.2, clause: ANE-3, status: assumed}
  keypoint_tolerance_mm: {value: 2, clause: ANE-7, status: assumed}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: MET-7, status: assumed}
  size_bounds: {value: [3, 5, 10], clause: MET-12, status: assumed}
  min_shared_volume: {value: 0.9, clause: MET-14, status: given}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

attributes:
  dice: {kind: overlap, clause: MET-1, status: given}
  shape:
    kind: class
    metrics: [accuracy, auc]
    clause: ANE-5
    status: given
    classes: {saccular: 囊状, fusiform: 梭形, irregular: 不规则}
  thrombus: {kind: binary, metrics: [accuracy, auc], clause: ANE-5, status: given}
  calcification: {kind: binary, metrics: [accuracy, auc], clause: ANE-5, status: given}
  segment:
    kind: class
    metrics: [accuracy, auc]
    clause: ANE-5
    status: assumed
    classes:
      ica_infraclinoid_l: 左颈内动脉床突下段
      ica_infraclinoid_r: 右颈内动脉床突下段
      ica_supraclinoid_l: 左颈内动脉床突上段
      ica_supraclinoid_r: 右颈内动脉床突上段
      mca_l: 左大脑中动脉
      mca_r: 右大脑中动脉
      aca_l: 左大脑前动脉
      aca_r: 右大脑前动脉
      pcom_l: 左后交通动脉
      pcom_r: 右后交通动脉
      pca_l: 左大脑后动脉
      pca_r: 右大脑后动脉
      va_l: 左椎动脉
      va_r: 右椎动脉
      acom: 前交通动脉
      basilar_trunk: 基底动脉干
      basilar_tip: 基底动脉尖
  ruptured: {kind: binary, metrics: [auc], clause: ANE-6, status: assumed}
  neck_width_mm: {kind: measurement, metrics: [error], clause: ANE-7, status: assumed}
  height_mm: {kind: measurement, metrics: [error], clause: ANE-7, status: assumed}
  neck: {kind: keypoint, metrics: [success], clause: ANE-7, status: given}
  dome: {kind: keypoint, metrics: [success], clause: ANE-7, status: given}

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - {from: detection, to: dice, miss: zero, clause: MET-1, status: given}
  - {from: detection, to: shape, miss: excluded, clause: ANE-5, status: given}
  - {from: detection, to: thrombus, miss: excluded, clause: ANE-5, status: given}
  - {from: detection, to: calcification, miss: excluded, clause: ANE-5, status: given}
  - {from: detection, to: segment, miss: excluded, clause: ANE-5, status: given}
  - {from: detection, to: primary, only: {primary: true}, miss: zero, clause: ANE-6, status: given}
  - {from: primary, to: ruptured, miss: chance, clause: ANE-6, status: assumed}
  - {from: primary, to: saccular, only: {shape: saccular}, miss: zero, clause: ANE-7, status: assumed}
  - {from: saccular, to: neck_width_mm, miss: zero, clause: ANE-7, status: assumed}
  - {from: saccular, to: height_mm, miss: zero, clause: ANE-7, status: assumed}
  - {from: saccular, to: neck, miss: zero, clause: ANE-7, status: assumed}
  - {from: saccular, to: dome, miss: zero, clause: ANE-7, status: assumed}

score:
  - name: detection and rupture
    weight: 60
    metrics: [ap, ruptured_auc]
    clause: TOT-1
    status: assumed
  - name: the rest
    weight: 40
    metrics: [dice, shape_accuracy, shape_auc, thrombus_accuracy, thrombus_auc, calcification_accuracy, calcification_auc, segment_accuracy, segment_auc, neck_width_mm_error, height_mm_error, neck_success, dome_success]
    clause: TOT-1
    status: assumed
