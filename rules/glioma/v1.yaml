# A version never changes once it is used. To change a rule, copy this file to a new version.
format: 3
track: glioma
version: v1
source: >-
  The submission format of the 2026 全国医保影像AI识图大赛, as teams report it. Its metrics and weights are not public.

checklist:
  matching: >-
    Each case's two masks are compared with the reference's on their own grids, and so is each of its findings
    (GLI-1 to GLI-4).
  one_to_one: >-
    None. There are no lesions to pair.
  false_positives: >-
    A case without a tumour counts only for the tumour's AUC, and for any masks that its reference has.
  primary: >-
    None. A finding belongs to the whole case.
  nulls: >-
    Any finding. In the reference it leaves the sample; in a prediction it is wrong.
  invalid: >-
    A bad value (GEN-7). A bad mask costs only the case's masks (GLI-1).

clauses:
  GLI-1:
    status: given
    text: >-
      There are two binary masks: `core` on the contrast T1's grid, and `flair` on the FLAIR's, or else the T2's.
      With another shape or affine, or a value other than 0 and 1, both score 0. Nothing is resampled.
  GLI-2:
    status: assumed
    text: >-
      Each mask gets Dice, HD95, and NSD at {nsd_tolerance_mm} mm, as means over the cases (MET-4).
  GLI-3:
    status: assumed
    text: >-
      The probability of a tumour gets its AUC over all real cases.
  GLI-4:
    status: assumed
    text: >-
      The other findings are scored on the cases where the reference has a tumour, and labels them. An absent
      answer is wrong. A probability is called from {binary_cut}.
  GLI-5:
    status: assumed
    text: >-
      The two Dice and the tumour's AUC share one weight, and the other findings share the other.
  GEN-7:
    status: assumed
    text: >-
      A bad value makes its case invalid, and all its answers are wrong.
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
  nsd_tolerance_mm: {value: 1, clause: GLI-2, status: assumed}
  binary_cut: {value: 0.5, clause: GLI-4, status: assumed}
  forgery_recall_range: {value: [0.05, 0.5], clause: TOT-3, status: given}
  authenticity_weight: {value: 0.2, clause: TOT-4, status: given}
  authenticity_penalty: {value: 0.2, clause: TOT-4, status: given}

findings:
  tumour: {kind: binary, clause: GLI-3, status: given}
  enhancement: {kind: binary, clause: GLI-4, status: given}
  necrosis: {kind: binary, clause: GLI-4, status: given}
  cystic_change: {kind: binary, clause: GLI-4, status: given}
  hemorrhage: {kind: binary, clause: GLI-4, status: given}
  calcification: {kind: binary, clause: GLI-4, status: given}
  lobulation: {kind: binary, clause: GLI-4, status: given}
  margin_clear: {kind: binary, clause: GLI-4, status: given}
  who_grade:
    kind: grade
    clause: GLI-4
    status: given
    classes:
      "1": ""
      "2": ""
      "3": ""
      "4": ""
  morphology:
    kind: class
    clause: GLI-4
    status: given
    classes:
      "Regular": 规则
      "Irregular": 不规则
  signal_t2:
    kind: class
    clause: GLI-4
    status: given
    classes:
      "Low": 低信号
      "Iso": 等信号
      "High": 高信号
  signal_flair:
    kind: class
    clause: GLI-4
    status: given
    classes:
      "Low": 低信号
      "Iso": 等信号
      "High": 高信号
  enhancement_pattern:
    kind: class
    clause: GLI-4
    status: given
    classes:
      "None": 无强化
      "Ring": 环形
      "RimEnhancing": 边缘强化
      "Nodular": 结节状
      "GroundGlass": 磨玻璃样
      "Gyriform": 脑回样
      "Multifocal": 多灶
      "Other": 其他
  location:
    kind: class
    clause: GLI-4
    status: given
    classes:
      "LeftFrontal": 左侧额叶
      "LeftTemporal": 左侧颞叶
      "LeftParietal": 左侧顶叶
      "LeftOccipital": 左侧枕叶
      "LeftCerebellum": 左侧小脑
      "LeftBasalGanglia": 左侧基底节
      "RightFrontal": 右侧额叶
      "RightTemporal": 右侧颞叶
      "RightParietal": 右侧顶叶
      "RightOccipital": 右侧枕叶
      "RightCerebellum": 右侧小脑
      "RightBasalGanglia": 右侧基底节
      "Brainstem": 脑干
      "Other": 其他
      "NA": 不适用

score:
  - name: segmentation and detection
    weight: 60
    metrics: [core_dice, flair_dice, tumour_auc]
    clause: GLI-5
    status: assumed
  - name: findings
    weight: 40
    metrics:
      - who_grade_kappa
      - location_accuracy
      - morphology_auc
      - signal_t2_auc
      - signal_flair_auc
      - enhancement_pattern_auc
      - enhancement_auc
      - necrosis_auc
      - cystic_change_auc
      - hemorrhage_auc
      - calcification_auc
      - lobulation_auc
      - margin_clear_auc
    clause: GLI-5
    status: assumed
