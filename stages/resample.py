"""Bring predicted masks onto the reference's grid, and keep them in a compact form."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("resample")
