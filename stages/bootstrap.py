"""Add the intervals, and write the case-level details."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("bootstrap")
