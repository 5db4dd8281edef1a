"""Pull new versions, score what changed, and publish the results."""

from pathlib import Path

from prefect import flow, task
from prefect.artifacts import create_table_artifact
from prefect.cache_policies import NO_CACHE

from lesionscore.repository.run import Run

ROOT = Path(__file__).resolve().parents[1]


@flow(name="rescore")
def rescore() -> None:
    with Run(ROOT) as run:
        # It goes round again only if someone else published meanwhile.
        while not run.published:
            task(name="pull", cache_policy=NO_CACHE)(run.pull)()
            for stage in run.stages():
                task(name=stage, cache_policy=NO_CACHE)(run.repro)(stage)
            task(name="publish", cache_policy=NO_CACHE)(run.publish)()
        create_table_artifact(run.score_table(), key="scores", description="The current scores")
        task(name="report", cache_policy=NO_CACHE)(run.report)()
