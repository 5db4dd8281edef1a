# The pipeline. Each stage loops over tracks, sets and models, and skips those whose inputs are unchanged.
stages:
  # DVC trusts sizes and times, and cannot see installed code. This stage hashes the bytes on every run.
  fingerprint:
    cmd: python stages/fingerprint.py
    always_changed: true
    outs:
      - work/inputs.json: {cache: false}
      - work/rejections.json: {cache: false}
  validate:
    cmd: python stages/validate.py
    deps: [stages/validate.py, work/inputs.json, validations]
    outs:
      - work/validate: {cache: false, persist: true}
  resample:
    cmd: python stages/resample.py
    deps: [stages/resample.py, work/validate]
    params: [scoring.common_spacing_mm]
    outs:
      - work/resample: {cache: false, persist: true}
  match:
    cmd: python stages/match.py
    deps: [stages/match.py, work/resample]
    outs:
      - work/match: {cache: false, persist: true}
  metrics:
    cmd: python stages/metrics.py
    deps: [stages/metrics.py, work/match]
    outs:
      - work/metrics: {cache: false, persist: true}
  # It also writes details/, which a run stores under each team's prefix; for test sets, hidden/details.
  bootstrap:
    cmd: python stages/bootstrap.py
    deps: [stages/bootstrap.py, work/metrics]
    params: [scoring.resamples, scoring.seed]
    outs:
      - work/bootstrap: {cache: false, persist: true}
  quality:
    cmd: python stages/quality.py
    deps: [stages/quality.py, work/bootstrap, work/rejections.json]
    params: [scoring]
    outs:
      - results: {cache: false, persist: true}

metrics: [results/summary.json]
plots:
  - results/plots/froc: {x: fp_per_case, y: sensitivity}
  - results/plots/pr: {x: recall, y: precision}
  - results/plots/rejections.csv: {x: rate, y: week, template: bar_horizontal}
