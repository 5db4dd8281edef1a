"""Pull new versions, score what changed, and publish the results."""

from pathlib import Path

from prefect import flow
from prefect.artifacts import create_table_artifact

from lesionscore.repository.flow_steps import show_faults, step
from lesionscore.repository.run import Run

ROOT = Path(__file__).resolve().parents[1]


@flow(name="rescore")
def rescore() -> None:
    with Run(ROOT) as run:
        # It goes round again only if another run published meanwhile.
        while not run.published:
            step("pull", run.pull)
            for stage in run.stages():
                step(stage, run.repro, stage)
            step("publish", run.publish)
        create_table_artifact(run.score_table(), key="scores", description="The current scores")
        show_faults(run.faults())
        step("report", run.report)
