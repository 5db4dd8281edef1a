# How a submission is read that was stored without a layout of its own. It never changes.
format: 1
version: 1
case:
  case_id: [StudyUID, AccessionNumber]
  not_human: IsNotHumanBodyProb
  stitched: IsStitchedProb
findings: Prediction.Lesions
finding:
  lesion_id: LesionID
  confidence: KeyPoints[type=NoduleCenter].confidence
  x y z: KeyPoints[type=NoduleCenter].coord
  malignant: {path: MalignancyScore, out_of: 100}
  density: {path: NoduleDensity, call: predicted, probabilities: probabilities}
  location: {path: NoduleLocation, call: predicted, probabilities: probabilities}
  size_class: {path: NoduleSize, call: predicted, probabilities: probabilities}
  pathology: {path: PathologyType, call: predicted, probabilities: probabilities}
  signs: AssociatedSigns
  t_stage: {path: T_Staging, call: value, probabilities: confidence, without_prefix: T}
ignore: []
