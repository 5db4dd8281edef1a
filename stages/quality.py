"""Write what goes to Git, which is aggregate scores and the counts of rejections."""

from lesionscore.repository.stages import run_stage

if __name__ == "__main__":
    run_stage("quality")
