track: lung
cases:
  - name: a folder named by mood
    reference: &nodule [{x: 5, y: 5, z: 5, diameter_mm: 9}]
    after_seal: {rename: 肺结节_定稿2}
    rejected: [unversioned_name]
  - name: a label version that is no version
    reference: *nodule
    after_seal: {rename: t1-lung_rules-v1_labels-final}
    rejected: [unversioned_name]
  - name: a suffix names the set
    reference: *nodule
    after_seal: {rename: t1-lung_rules-v1_labels-v1_南宁}
    expect: {provenance/set: validation-南宁}
  - name: another track's number
    reference: *nodule
    after_seal: {rename: t2-lung_rules-v1_labels-v1}
    rejected: [rule_mismatch]
  - name: renamed to a later label version
    reference: *nodule
    after_seal: {rename: t1-lung_rules-v1_labels-v7}
    rejected: [rule_mismatch]
  - name: a submission for other rules
    reference: *nodule
    submission: {rules: v3}
    rejected: [rule_mismatch]
  - name: the checklist is gone
    reference: *nodule
    after_seal: {delete: CHECKLIST.md}
    rejected: [missing_checklist]
  - name: a file appears after sealing
    reference: *nodule
    after_seal: {write: notes.txt}
    rejected: [hash_mismatch]
  - name: Explorer's thumbnails are no change
    reference: *nodule
    after_seal: {write: Thumbs.db}
    expect: {fn: 1}
  - name: every problem comes at once
    package: {cases: [a]}
    reference:
      - {x: 0, y: 0, z: 0, diameter_mm: 9, status: pending, t_stage: 1}
      - {x: 40, y: 0, z: 0, diameter_mm: 9, density: Foamy}
      - {case_id: b, x: 0, y: 0, z: 0, diameter_mm: 9}
    rejected: [unreviewed_lesion, schema, unknown_case, primary_lesion]
  - name: no primary is needed while nothing rests on it
    reference: [{x: 0, y: 0, z: 0, diameter_mm: 9, malignant: true}, {x: 40, y: 0, z: 0, diameter_mm: 9}]
    expect: {fn: 2}
  - name: a stray case in a submission
    reference: *nodule
    predictions: [{case_id: A, x: 0, y: 0, z: 0}]
    rejected: [unknown_case]
  - name: a repeated prediction id rejects the whole
    clauses: [GEN-7]
    reference: *nodule
    predictions: [{lesion_id: p, x: 0, y: 0, z: 0}, {lesion_id: p, x: 9, y: 0, z: 0}]
    rejected: [schema]
  - name: a missing column rejects the whole
    reference: *nodule
    predictions: [{x: 0, y: 0}]
    rejected: [schema]
  - name: a misspelt threshold is not passed over
    reference: *nodule
    submission: {treshold: 0.5}
    rejected: [schema]
  - name: an edge without a label does not load
    rules: {"to: density, miss: zero,": "to: density,"}
    rejected: [rule_mismatch]
  - name: a team that would name another folder
    reference: *nodule
    submission: {team: ../other}
    rejected: [schema]
  - name: a spreadsheet's total is no case
    package: {cases: [a, 合计]}
    rejected: [schema]
