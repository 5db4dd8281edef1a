"""Hash the scorer, the rules and the bytes of every current package and submission."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("fingerprint")
