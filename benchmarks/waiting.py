"""How long a sender waits: on an idle site, during a long run, and behind a large upload."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.harness import COMMAND, cost_of, verdict
from benchmarks.site import CASES, MODELS, lesions, served, write_model, write_package
from lesionscore import api

TRIES = 5


def write_table(path, seed, rows_a_case=1, stranger=False):
    random, marks = np.random.default_rng(seed), pl.concat([lesions()] * rows_a_case)
    marks = marks.with_columns(
        x=pl.col("x") + random.normal(0, 3, len(marks)), confidence=random.random(len(marks))
    )
    marks.with_columns(pl.col("case_id") + "x" * stranger).write_csv(path)
    return path


class Team:
    def __init__(self, url, token):
        self.client = httpx.Client(
            base_url=f"{url}/api", headers={"Authorization": f"Bearer {token}"}
        )

    def send(self, table):
        """The clock starts when the last byte has arrived."""
        new = {"name": table.name, "model": table.stem, "plain": {"track": "lung"}}
        address = f"uploads/{self.client.post('uploads', json=new).raise_for_status().json()['id']}"
        self.client.put(
            f"{address}/file", content=table.read_bytes(), headers={"X-File-Name": table.name}
        )
        started = time.perf_counter()
        self.client.post(f"{address}/send", json={}).raise_for_status()

        def seconds_until(is_there):
            while not is_there(upload := self.client.get(address).json()):
                assert upload["state"] not in ("rejected", "failed"), upload
                time.sleep(0.05)
            return time.perf_counter() - started

        return seconds_until


def has_a_score(upload):
    return upload["has_early_score"] or is_recorded(upload)


def is_recorded(upload):
    return upload["state"] == "scored"


def is_refused(upload):
    return upload["state"] == "rejected"


def spread(seconds):
    return f"{statistics.median(seconds):.1f} s ({min(seconds):.1f} to {max(seconds):.1f})"


def repository_in(scratch):
    cost_of(COMMAND, "init", scratch / "repository")
    repository = api.Repository(scratch / "repository")
    repository.push(write_package(scratch))
    return repository, [repository.accounts.add(f"team{number}", "team").token for number in (0, 1)]


def idle_and_behind_a_large_one(scratch):
    repository, tokens = repository_in(scratch)
    with served(repository.root) as (url, server), ThreadPoolExecutor(1) as pool:
        first, second = (Team(url, token) for token in tokens)
        time.sleep(10)  # until the workers have started
        shown, recorded = [], []
        for number in range(TRIES + 1):
            seconds_until = first.send(write_table(scratch / f"idle{number}.csv", number))
            shown.append(seconds_until(has_a_score))
            recorded.append(seconds_until(is_recorded))
        print(f"the first upload: shown after {shown[0]:.1f} s, recorded after {recorded[0]:.1f} s")
        verdict(
            f"idle: {CASES} cases have their score after {spread(shown[1:])}", max(shown[1:]) <= 3
        )
        verdict(
            f"idle: it is recorded, with its report, after {spread(recorded[1:])}",
            max(recorded[1:]) <= 3,
        )

        def megabytes():
            used = 0
            for process in [server, *server.children(recursive=True)]:
                with suppress(psutil.Error):
                    used += process.memory_full_info().pss
            return used / 1e6

        idle = peak = megabytes()
        large = second.send(write_table(scratch / "large.csv", 0, 10**6 // CASES))
        scoring = pool.submit(large, is_recorded)
        time.sleep(2)
        refusal = first.send(write_table(scratch / "wrong.csv", 0, stranger=True))(is_refused)
        small = first.send(write_table(scratch / "small.csv", 9))(has_a_score)
        while not scoring.done():
            peak = max(peak, megabytes())
            time.sleep(0.2)
    verdict(
        f"behind a million rows: a refusal after {refusal:.1f} s, a score after {small:.1f} s",
        refusal <= 2,
    )
    print(f"those rows take {scoring.result():.0f} s, and from {idle:.0f} to {peak:.0f} MB")


def during_a_run(scratch):
    repository, tokens = repository_in(scratch)
    for number in range(MODELS):
        repository.push(write_model(scratch, number))
    manager = repository.accounts.add("manager", "manager").token
    with served(repository.root) as (url, _):
        team = Team(url, tokens[0])
        time.sleep(10)
        api.submit(write_package(scratch, 2), site=url, token=manager, reason="a new version")
        refusals, scores = [], []
        for number in range(TRIES):
            time.sleep(3)
            wrong = write_table(scratch / f"wrong{number}.csv", number, stranger=True)
            refusals.append(team.send(wrong)(is_refused))
            if number < 4:  # an account may have five unfinished uploads
                seconds_until = team.send(write_table(scratch / f"small{number}.csv", number))
                scores.append(seconds_until(has_a_score))
        assert len(team.client.get("results").json()) <= MODELS, "the run has ended too soon"
        recorded = seconds_until(is_recorded)
    verdict(f"during a run of {MODELS}: a refusal after {spread(refusals)}", max(refusals) <= 2)
    verdict(f"during a run of {MODELS}: a score after {spread(scores)}", max(scores) <= 15)
    verdict(f"that score is on the leaderboard after {recorded:.0f} s", recorded <= 15)


def main():
    for measure in (idle_and_behind_a_large_one, during_a_run):
        with TemporaryDirectory() as scratch:
            measure(Path(scratch))
