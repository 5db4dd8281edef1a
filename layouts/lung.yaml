# Where the competition's files keep each value, and what its text requires of them.
# docs/layouts.md explains every entry. After a change, raise `version`.
format: 2
version: 2
strict: true
file: "{patient}/{case}/prediction.json"
case:
  case_id: [StudyUID, {path: AccessionNumber, optional: true}]
  not_human: IsNotHumanBodyProb
  stitched: IsStitchedProb
  processing_ms: {path: ProcessingTime_ms, optional: true}
findings: Prediction.Lesions
finding:
  lesion_id: LesionID
  confidence: KeyPoints[type=NoduleCenter].confidence
  x y z: KeyPoints[type=NoduleCenter].coord
  malignant: {path: MalignancyScore, out_of: 100}
  density: {path: NoduleDensity, call: predicted, probabilities: probabilities}
  location: {path: NoduleLocation, call: predicted, probabilities: probabilities}
  size_class: {path: NoduleSize, call: predicted, probabilities: probabilities}
  signs: AssociatedSigns
  pathology: {path: PathologyType, call: predicted, probabilities: probabilities, when: {malignant: true}}
  t_stage:
    path: T_Staging
    call: value
    type: integer
    probabilities: confidence
    without_prefix: T
    when: {malignant: true}
ignore: [Interpretation, Prediction.Interpretation]
