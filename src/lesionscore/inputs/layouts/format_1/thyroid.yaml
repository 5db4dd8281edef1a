# How a submission is read that was stored without a layout of its own. It never changes.
format: 1
version: 1
case:
  case_id: [StudyUID, AccessionNumber]
  not_human: IsNotHumanBodyProb
  stitched: IsStitchedProb
findings: Prediction.Nodules
finding:
  lesion_id: NoduleID
  confidence: Detection.confidence
  mask: {path: MaskFile, listed_in: Prediction.MaskFiles}
  malignant: {path: Malignancy, call: predicted, confidence: confidence}
  ti_rads: {path: TI_RADS_Class, call: predicted, probabilities: probabilities}
  extension: {path: ExtrathyroidalExtension, call: predicted, probabilities: probabilities}
  location:
    - {path: LocationProbs, order: 1 2 3 4 5 6 7}
    - {path: Location, call: predicted, probabilities: probabilities}
  t_significant: {path: T_ClinSig, call: T, confidence: T_conf}
ignore: []
