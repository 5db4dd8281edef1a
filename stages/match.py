"""Pair predictions with lesions by each track's rules."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("match")
