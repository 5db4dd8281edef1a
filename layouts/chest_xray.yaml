# Where the competition's files keep each value, and what its text requires of them.
# docs/layouts.md explains every entry. After a change, raise `version`.
format: 2
version: 2
strict: true
file: "{case}.json"
case:
  case_id: [AccessionNumber, {path: StudyUID, optional: true}]
  not_human: IsNotHumanBodyProb
  stitched: IsStitchedProb
  processing_ms: {path: ProcessingTime_ms, optional: true}
findings: Prediction.Detections
finding:
  lesion_id: LesionID
  confidence: Confidence
  x_min y_min x_max y_max: {path: BBox_mm, order: x1 y1 x2 y2}
  finding: Finding
  max_diameter_mm: {path: AdditionalAttributes.MaxDiameter_mm, when: {finding: Mass}}
  effusion_grade:
    path: AdditionalAttributes.EffusionGrade
    call: predicted
    type: integer
    probabilities: probabilities
    when: {finding: PleuralEffusion}
ignore: [Interpretation, Prediction.Interpretation, Prediction.Detections.Finding_probabilities]
