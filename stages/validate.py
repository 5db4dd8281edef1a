"""Run the gates and the acceptance suite. A rejection is a verdict to pass on, not a failure."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("validate")
