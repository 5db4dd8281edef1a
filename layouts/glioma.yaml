# Where the competition's files keep each value, and what its text requires of them.
# docs/layouts.md explains every entry. After a change, raise `version`.
format: 2
version: 1
strict: true
file: "{case}/prediction.json"
case:
  case_id: AccessionNumber
  not_human: IsNotHumanBodyProb
  stitched: IsStitchedProb
  processing_ms: {path: ProcessingTime_ms, optional: true}
  tumour: Prediction.TumorProbability
  location: {path: Prediction.Location, when: {tumour: true}}
  who_grade: {path: Prediction.WHO_Grade, type: integer, call: predicted, probabilities: probabilities, when: {tumour: true}}
  morphology: {path: Prediction.Morphology, call: predicted, probabilities: probabilities, when: {tumour: true}}
  enhancement_pattern: {path: Prediction.EnhancementPattern, call: predicted, probabilities: probabilities, when: {tumour: true}}
  signal_t2: {path: Prediction.Signal_T2WI, call: predicted, probabilities: probabilities, when: {tumour: true}}
  signal_flair: {path: Prediction.Signal_FLAIR, call: predicted, probabilities: probabilities, when: {tumour: true}}
  enhancement: {path: Prediction.Enhancement, call: present, type: boolean, confidence: EnhancementProbability, when: {tumour: true}}
  necrosis: {path: Prediction.Necrosis, call: present, type: boolean, confidence: NecrosisProbability, when: {tumour: true}}
  cystic_change: {path: Prediction.CysticChange, call: present, type: boolean, confidence: CysticChangeProbability, when: {tumour: true}}
  hemorrhage: {path: Prediction.Hemorrhage, call: present, type: boolean, confidence: HemorrhageProbability, when: {tumour: true}}
  calcification: {path: Prediction.Calcification, call: present, type: boolean, confidence: CalcificationProbability, when: {tumour: true}}
  lobulation: {path: Prediction.Lobulation, call: present, type: boolean, confidence: LobulationProbability, when: {tumour: true}}
  margin_clear: {path: Prediction.Margin, call: clear, type: boolean, confidence: MarginClearProbability, when: {tumour: true}}
structures:
  core: {path: SegmentationMaskURI.core, when: {tumour: true}}
  flair: {path: SegmentationMaskURI.flair, when: {tumour: true}}
ignore: [Interpretation, Prediction.Interpretation]
