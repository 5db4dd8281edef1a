# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: thyroid
version: v1
source: >-
  The organiser's 初赛评审规则简要说明 for the 2026 全国医保影像AI识图大赛, in a team's public copy.

checklist:
  matching: >-
    A hit has mask IoU ≥ {hit_iou}; in video, the plain mean over annotated frames (THY-1, THY-2).
  matching_zh: "掩膜 IoU ≥ {hit_iou} 为命中；视频取各标注帧的算术平均（THY-1、THY-2）。"
  one_to_one: >-
    Hungarian (GEN-5).
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    The annotation's `primary`, or a case's only lesion; never the model's choice.
  nulls: >-
    Any attribute. A null in the reference leaves the sample; a null in a matched prediction is `zero`.
  invalid: >-
    A mask whose height, width or frame count differs from the reference's (THY-4), or a bad value other
    than a confidence (GEN-7, THY-7).

clauses:
  THY-1:
    status: given
    text: >-
      Nodules are matched, Hungarian, at mask IoU ≥ {hit_iou}.
  THY-2:
    status: assumed
    text: >-
      In video, IoU and Dice are plain means over annotated frames. A frame without a prediction gives 0;
      one where both are empty is left out.
  THY-3:
    status: given
    text: >-
      Unannotated frames are not scored, and a prediction that lies only on them is ignored.
  THY-4:
    status: given
    text: >-
      A mask of another height, width or frame count than the reference's makes the case invalid. Nothing is
      resampled.
  THY-5:
    status: given
    text: >-
      A miss costs `dice` and `ap`.
  THY-6:
    status: given
    text: >-
      Malignancy, TI-RADS and location are scored on the primary nodule, and extension and T significance if
      it is malignant. A miss leaves those samples.
  THY-7:
    status: given
    text: >-
      A confidence that is missing, not finite or outside 0 to 1 becomes 0 and counts in
      `repaired_confidences`.
  THY-8:
    status: given
    text: >-
      The clinical score has two weighted groups. There are no authenticity tasks, so there is no total to
      set beside another track's.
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
      Size strata are cut at {size_bounds} mm of maximum diameter ({pixel_size_bounds} pixels without a
      spacing). In one, predictions matched outside it are ignored and all false positives count.
  SAFE-3:
    status: given
    text: >-
      Attributes scored at over {crowded_fp_per_case} false positives per case raise a flag.
  TOT-1:
    status: assumed
    text: >-
      `clinical_score` is the weighted mean of the groups, with equal weights inside each. Kappa is floored
      at 0, and an error e scores max(0, 1 − e).

values:
  hit_iou: {value: 0.5, clause: THY-1, status: given}
  pixel_size_bounds: {value: [100, 200], clause: MET-12, status: assumed}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: MET-7, status: assumed}
  size_bounds: {value: [10, 20, 40], clause: MET-12, status: assumed}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}

attributes:
  dice: {kind: overlap, clause: THY-5, status: given}
  malignant: {kind: binary, metrics: [auc_pr], clause: THY-6, status: given}
  ti_rads:
    kind: grade
    metrics: [kappa]
    clause: THY-6
    status: given
    classes: {"1": "", "2": "", "3": "", "4": "", "5": ""}
  location:
    kind: class
    metrics: [auc]
    clause: THY-6
    status: given
    classes: {"1": 左上叶, "2": 左中叶, "3": 左下叶, "4": 右上叶, "5": 右中叶, "6": 右下叶, "7": 峡部}
  extension:
    kind: grade
    metrics: [kappa]
    clause: THY-6
    status: given
    classes: {"1": 无侵犯, "2": 包膜侵犯, "3": 毗邻软组织侵犯, "4": 血管侵犯}
  t_significant: {kind: binary, metrics: [auc], clause: THY-6, status: given}

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - {from: detection, to: dice, miss: zero, clause: THY-5, status: given}
  - {from: detection, to: primary, only: {primary: true}, miss: excluded, clause: THY-6, status: given}
  - {from: primary, to: malignant, miss: excluded, clause: THY-6, status: given}
  - {from: primary, to: ti_rads, miss: excluded, clause: THY-6, status: given}
  - {from: primary, to: location, miss: excluded, clause: THY-6, status: given}
  - {from: malignant, to: extension, only: {malignant: true}, miss: excluded, clause: THY-6, status: given}
  - from: malignant
    to: t_significant
    only: {malignant: true}
    miss: excluded
    clause: THY-6
    status: given

score:
  - name: detection and grading
    weight: 60
    metrics: [dice, ap, malignant_auc_pr, ti_rads_kappa]
    clause: THY-8
    status: given
  - name: extent
    weight: 40
    metrics: [extension_kappa, location_auc, t_significant_auc]
    clause: THY-8
    status: given
