"""Measure the matched masks, and compute every figure, overall and in each stratum."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("metrics")
