# How a submission is read that was stored without a layout of its own. It never changes.
format: 1
version: 1
case:
  case_id: [StudyUID, AccessionNumber]
  not_human: IsNotHumanBodyProb
  stitched: IsStitchedProb
findings: Prediction.Detections
finding:
  lesion_id: LesionID
  confidence: Confidence
  x_min y_min x_max y_max: {path: BBox_mm, order: x1 y1 x2 y2}
  finding: Finding
  max_diameter_mm: AdditionalAttributes.MaxDiameter_mm
  effusion_grade: {path: AdditionalAttributes.EffusionGrade, call: predicted, probabilities: probabilities}
ignore: []
