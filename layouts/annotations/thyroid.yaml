# How the organiser hands out the annotations. docs/layouts.md explains every entry.
format: 1
sheet: ROI级别
other_sheets: [检查级别, 序列级别]
patient: PatientId
image: SeriesUid
lesion: RoiName
mask_file: (?P<lesion>.+)_\d+_mask
primary: M
skipped: {column: STUDY->CLINICAL->备注, ends_with: 跳过}
frames: {rows: 开始|结束|清晰帧\d*, column: ANNOTATION->SliceIndex}
no_label: [无]
attributes:
  malignant: {column: ROI->CLINICAL->良恶性, values: {良: "false", 恶: "true"}}
  ti_rads:
    column: ROI->CLINICAL->TI-RADS
    values: {I类: "1", II类: "2", III类: "3", IV类: "4", V类: "5"}
  # Each of these begins with its class, as in 2甲状腺包膜.
  extension: {column: 甲状腺 外侵犯, numbered: true}
  location: {column: 主病灶位置, numbered: true}
  t_significant: {column: 临床T分期, values: {0无: "false", 1有: "true", "0": "false", "1": "true"}}
