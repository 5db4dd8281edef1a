# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 1
track: lung
version: v1
source: >-
  A team's notes on the organiser's 初赛评审规则简要说明 for the 2026 全国医保影像AI识图大赛, and a published commentary.

checklist:
  matching: >-
    A hit is a centre within {hit_diameter_factor} × the nodule's mean diameter, at least {hit_floor_mm} mm
    and at most {hit_ceiling_mm} mm (LUNG-1).
  matching_zh: "中心距离不超过结节平均直径的 {hit_diameter_factor} 倍即为命中，下限 {hit_floor_mm} mm，上限 {hit_ceiling_mm} mm（LUNG-1）。"
  one_to_one: >-
    In falling confidence, each prediction takes the nearest free nodule in range; further hits are ignored
    (LUNG-2).
  false_positives: >-
    No. They enter no attribute metric.
  primary: >-
    The annotation's `primary`, or a case's only lesion; never the model's choice.
  nulls: >-
    Any attribute. A null in the reference leaves the sample; a null in a matched prediction is `zero`.
  invalid: >-
    A bad value, an unreadable mask, or a grid that does not cover the reference (GEN-7, MET-14).

clauses:
  LUNG-1:
    status: given
    text: >-
      A hit is a centre within {hit_diameter_factor} × the nodule's mean diameter, at least {hit_floor_mm}
      mm and at most {hit_ceiling_mm} mm.
  LUNG-2:
    status: assumed
    text: >-
      The most confident hit finds a nodule and further hits are ignored. Each prediction serves one nodule:
      the nearest free one in range.
  LUNG-3:
    status: given
    text: >-
      Detection is scored by `cpm`, and by `cpm_under_10mm` on nodules below {small_nodule_mm} mm.
  LUNG-4:
    status: given
    text: >-
      Malignancy is scored on all reference nodules.
  LUNG-5:
    status: given
    text: >-
      Density, size class, location and signs are scored on all reference nodules.
  LUNG-6:
    status: given
    text: >-
      Pathology and stage are scored on malignant primary nodules. Accounts differ on a miss (`zero` or
      `excluded`); the graph decides.
  LUNG-7:
    status: given
    text: >-
      The clinical score has three weighted groups.
  GEN-1:
    status: assumed
    text: >-
      Unless it is given, a mask's mean diameter is the mean of the long axis and the width across it, on
      its largest axial slice.
  MET-1:
    status: given
    text: >-
      `dice` is the mean over reference lesions, with a miss as 0.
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
      Size strata are cut at {size_bounds} mm of mean diameter. In one, predictions matched outside it are
      ignored and all false positives count.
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
  hit_diameter_factor: {value: 0.6, clause: LUNG-1, status: given}
  hit_floor_mm: {value: 2, clause: LUNG-1, status: given}
  hit_ceiling_mm: {value: 15, clause: LUNG-1, status: given}
  small_nodule_mm: {value: 10, clause: LUNG-3, status: given}
  curve_matching: {value: single, clause: GEN-9, status: given}
  binary_cut: {value: 0.5, clause: GEN-11, status: given}
  fp_levels: {value: [0.125, 0.25, 0.5, 1, 2, 4, 8], clause: LUNG-3, status: assumed}
  size_bounds: {value: [6, 10, 30], clause: MET-12, status: assumed}
  min_shared_volume: {value: 0.9, clause: MET-14, status: given}
  crowded_fp_per_case: {value: 8, clause: SAFE-3, status: given}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

attributes:
  dice: {kind: overlap, clause: MET-1, status: given}
  malignant: {kind: binary, metrics: [auc], clause: LUNG-4, status: given}
  density:
    kind: class
    metrics: [accuracy, auc]
    clause: LUNG-5
    status: assumed
    classes: {Solid: 实性, PartSolid: 部分实性, GroundGlass: 磨玻璃, Calcified: 钙化}
  size_class:
    kind: class
    metrics: [accuracy, auc]
    clause: LUNG-5
    status: assumed
    classes: {MicroNodule: 微小结节, SmallNodule: 小结节, Nodule: 结节, Mass: 肿块}
  location:
    kind: class
    metrics: [accuracy, auc]
    clause: LUNG-5
    status: assumed
    classes:
      RightUpperLobe/Apical: 右肺上叶/尖段
      RightUpperLobe/Posterior: 右肺上叶/后段
      RightUpperLobe/Anterior: 右肺上叶/前段
      RightMiddleLobe/Lateral: 右肺中叶/外侧段
      RightMiddleLobe/Medial: 右肺中叶/内侧段
      RightLowerLobe/Superior: 右肺下叶/背段
      RightLowerLobe/MedialBasal: 右肺下叶/内基底段
      RightLowerLobe/AnteriorBasal: 右肺下叶/前基底段
      RightLowerLobe/LateralBasal: 右肺下叶/外基底段
      RightLowerLobe/PosteriorBasal: 右肺下叶/后基底段
      LeftUpperLobe/Apicoposterior: 左肺上叶/尖后段
      LeftUpperLobe/Anterior: 左肺上叶/前段
      LeftUpperLobe/SuperiorLingular: 左肺上叶/上舌段
      LeftUpperLobe/InferiorLingular: 左肺上叶/下舌段
      LeftLowerLobe/Superior: 左肺下叶/背段
      LeftLowerLobe/AnteromedialBasal: 左肺下叶/前内基底段
      LeftLowerLobe/LateralBasal: 左肺下叶/外基底段
      LeftLowerLobe/PosteriorBasal: 左肺下叶/后基底段
      Pleura: 胸膜
  signs:
    kind: multilabel
    metrics: [f1]
    clause: LUNG-5
    status: assumed
    classes:
      Lobulation: 分叶
      Spiculation: 毛刺
      SpineSign: 棘突征
      PleuralTag: 胸膜牵拉
      VesselConvergence: 血管集束
      BronchialCutoff: 支气管截断
      VacuoleSign: 空泡征
      Cavity: 空洞
      LiquefactionNecrosis: 液化坏死
      AirBronchogram: 空气支气管征
      HaloSign: 晕征
      "None": 无
  pathology:
    kind: class
    metrics: [accuracy, auc]
    clause: LUNG-6
    status: given
    classes:
      Adenocarcinoma: 腺癌
      Squamous: 鳞癌
      SmallCell: 小细胞癌
      LargeCell: 大细胞癌
      Other: 其他
  t_stage:
    kind: grade
    metrics: [accuracy, auc, kappa]
    clause: LUNG-6
    status: given
    classes: {"1": "", "2": "", "3": "", "4": ""}

# `only` selects reference lesions, `called` is what the prediction must say, `miss` is what a miss costs.
graph:
  - {from: detection, to: dice, only: {geometry: mask}, miss: zero, clause: MET-1, status: given}
  - {from: detection, to: malignant, miss: zero, clause: LUNG-4, status: given}
  - {from: detection, to: density, miss: zero, clause: LUNG-5, status: given}
  - {from: detection, to: size_class, miss: zero, clause: LUNG-5, status: given}
  - {from: detection, to: location, miss: zero, clause: LUNG-5, status: given}
  - {from: detection, to: signs, miss: zero, clause: LUNG-5, status: given}
  - from: detection
    to: malignant_primary
    only: {primary: true, malignant: true}
    miss: zero
    clause: LUNG-6
    status: given
  - {from: malignant_primary, to: pathology, miss: zero, clause: LUNG-6, status: given}
  - {from: malignant_primary, to: t_stage, miss: zero, clause: LUNG-6, status: given}

score:
  - name: detection and malignancy
    weight: 40
    metrics: [cpm, cpm_under_10mm, malignant_auc]
    clause: LUNG-7
    status: given
  - name: pathology and stage
    weight: 20
    metrics: [pathology_accuracy, pathology_auc, t_stage_accuracy, t_stage_auc, t_stage_kappa]
    clause: LUNG-7
    status: given
  - name: description
    weight: 40
    metrics: [density_accuracy, density_auc, size_class_accuracy, size_class_auc, location_accuracy, location_auc, signs_f1]
    clause: LUNG-7
    status: given
