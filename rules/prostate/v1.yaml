# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: prostate
version: v1
source: >-
  A published commentary on the preliminary round of the 2026 全国医保影像AI识图大赛, and nothing else.

checklist:
  matching: >-
    A lesion is hit at 3-D IoU ≥ {hit_iou} (PRO-1); a bone box at IoU ≥ {bone_iou} on its slice (PRO-4).
  matching_zh: "病灶三维 IoU ≥ {hit_iou} 为命中（PRO-1）；骨转移框在同一层面 IoU ≥ {bone_iou} 为命中（PRO-4）。"
  one_to_one: >-
    Hungarian (GEN-5), for lesions and for bone boxes apart.
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    The annotation's `primary`, or a case's only lesion; never the model's choice.
  nulls: >-
    Any attribute. A null in the reference leaves the sample; a null in a matched prediction is `zero`.
  invalid: >-
    A bad value, an unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  PRO-1:
    status: given
    text: >-
      Lesions are matched, Hungarian, at 3-D IoU ≥ {hit_iou}.
  PRO-2:
    status: given
    text: >-
      PI-RADS, ISUP and stage are scored on the primary lesion of every positive case, found or not.
  PRO-3:
    status: given
    text: >-
      Gland and peripheral zone get Dice, HD95 and ASSD per case, whatever was matched.
  PRO-4:
    status: given
    text: >-
      Bone metastases are boxes on a slice, matched, Hungarian, at IoU ≥ {bone_iou} and counted apart.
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
  hit_iou: {value: 0.1, clause: PRO-1, status: assumed}
  bone_iou: {value: 0.5, clause: PRO-4, status: given}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: MET-7, status: assumed}
  size_bounds: {value: [10, 15], clause: MET-12, status: assumed}
  min_shared_volume: {value: 0.9, clause: MET-14, status: given}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

attributes:
  dice: {kind: overlap, clause: MET-1, status: given}
  pi_rads:
    kind: grade
    metrics: [accuracy, auc, kappa]
    clause: PRO-2
    status: assumed
    classes: {"1": "", "2": "", "3": "", "4": "", "5": ""}
  isup:
    kind: grade
    metrics: [accuracy, auc, kappa]
    clause: PRO-2
    status: assumed
    classes: {"1": "", "2": "", "3": "", "4": "", "5": ""}
  t_stage:
    kind: grade
    metrics: [accuracy, auc, kappa]
    clause: PRO-2
    status: assumed
    classes: {"1": "", "2": "", "3": "", "4": ""}

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - {from: detection, to: dice, miss: zero, clause: MET-1, status: given}
  - {from: detection, to: primary, only: {primary: true}, miss: zero, clause: PRO-2, status: assumed}
  - {from: primary, to: pi_rads, miss: zero, clause: PRO-2, status: assumed}
  - {from: primary, to: isup, miss: zero, clause: PRO-2, status: assumed}
  - {from: primary, to: t_stage, miss: zero, clause: PRO-2, status: assumed}

score:
  - name: detection
    weight: 60
    metrics: [ap, bone_ap]
    clause: TOT-1
    status: assumed
  - name: the rest
    weight: 40
    metrics: [dice, gland_dice, peripheral_zone_dice, pi_rads_accuracy, pi_rads_auc, pi_rads_kappa, isup_accuracy, isup_auc, isup_kappa, t_stage_accuracy, t_stage_auc, t_stage_kappa]
    clause: TOT-1
    status: assumed
