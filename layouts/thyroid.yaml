# Where the competition's files keep each value, and what its text requires of them.
# docs/layouts.md explains every entry. After a change, raise `version`.
format: 2
version: 2
strict: true
file: "{case}/prediction.json"
case:
  case_id: [StudyUID, {path: AccessionNumber, optional: true}]
  processing_ms: {path: ProcessingTime_ms, optional: true}
findings: Prediction.Nodules
finding:
  lesion_id: NoduleID
  confidence: Detection.confidence
  mask: {path: MaskFile, listed_in: Prediction.MaskFiles}
  malignant: {path: Malignancy, call: predicted, type: boolean, confidence: confidence}
  ti_rads: {path: TI_RADS_Class, type: integer, plain: true, call: predicted, probabilities: probabilities}
  extension: {path: ExtrathyroidalExtension, type: integer, plain: true, call: predicted, probabilities: probabilities}
  location:
    - {path: LocationProbs, order: 1 2 3 4 5 6 7}
    - {path: Location, type: integer, plain: true, call: predicted, probabilities: probabilities}
  t_significant: {path: T_ClinSig, call: T, type: integer, confidence: T_conf}
ignore: [Interpretation, Prediction.Interpretation, IsNotHumanBodyProb, IsStitchedProb]
