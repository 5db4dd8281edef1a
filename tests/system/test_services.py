"""A real Dask cluster and a real S3 server, on loopback."""

import os
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import boto3
import psutil
import pytest
from distributed import Client, LocalCluster
from moto.server import ThreadedMotoServer
from support.commands import (
    COMMAND,
    clone,
    free_port,
    lesionscore,
    new_repository,
    shared_repository,
    shell,
    wait_until,
)
from support.files import mark, nodule, write_package, write_submission

from lesionscore import api
from lesionscore.execution import Runner


def test_dask_gives_the_same_bytes_even_if_a_worker_is_killed(tmp_path):
    def rows(shift):
        return [
            {"case_id": f"c{n}", "blocks": [[shift + n % 5, 20, 3, 9 + n % 7, 3, 20]]}
            for n in range(60)
        ]

    inputs = (
        write_package(tmp_path, "kidney", rows(0)),
        write_submission(tmp_path / "s", "kidney", rows(2)),
    )
    lesionscore("score", *inputs, "--out", tmp_path / "local", "--workers", 1)
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        pids = client.run(os.getpid)
        scoring = pool.submit(
            shell,
            COMMAND,
            "score",
            *inputs,
            "--out",
            tmp_path / "dask",
            "--scheduler",
            cluster.scheduler_address,
            cwd=tmp_path,
        )
        busy = wait_until(
            lambda: (
                scoring.done() or [worker for worker, tasks in client.processing().items() if tasks]
            )
        )
        os.kill(pids[busy[0]], signal.SIGKILL)
        scoring.result()
    for name in ("scores.json", "matches.csv", "cases.csv"):
        assert (tmp_path / "dask" / name).read_bytes() == (tmp_path / "local" / name).read_bytes()


def test_dask_with_no_worker_left_does_not_wait_for_ever(monkeypatch):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster,
        Runner(scheduler=cluster.scheduler_address) as runner,
    ):
        assert list(runner.map(abs, [-1], 1, "")) == [1]
        monkeypatch.setattr("lesionscore.execution.NO_WORKERS_SECONDS", 1)
        cluster.scale(0)
        wait_until(lambda: not cluster.scheduler.workers)
        with pytest.raises(api.Failure, match="no worker left"):
            list(runner.map(abs, [-2], 1, ""))


def test_a_killed_run_leaves_no_prefect_server(tmp_path):
    def servers():
        processes = psutil.process_iter(["cmdline", "cwd"])
        mine = (each for each in processes if each.info["cwd"] == str(root))
        return [each for each in mine if "prefect_server" in " ".join(each.info["cmdline"])]

    root = new_repository(tmp_path / "study")
    with subprocess.Popen([COMMAND, "run"], cwd=root, stdout=subprocess.DEVNULL) as process:
        wait_until(servers)[0].parent().kill()
        process.kill()
    wait_until(lambda: not servers(), 30)


def test_s3_as_the_teams_remote(tmp_path):
    port, bucket = free_port(), uuid.uuid4().hex
    server, endpoint = (
        ThreadedMotoServer("127.0.0.1", port, verbose=False),
        f"http://127.0.0.1:{port}",
    )
    server.start()
    try:
        s3 = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
        s3.create_bucket(Bucket=bucket)
        root = shared_repository(tmp_path, "--remote", f"s3://{bucket}/study")
        shell(
            sys.executable,
            "-m",
            "dvc",
            "remote",
            "modify",
            "teams",
            "endpointurl",
            endpoint,
            cwd=root,
        )
        lesionscore("settings", "publish", cwd=root)
        package = write_package(tmp_path, rows=[nodule("病例"), nodule("case-gone")])
        lesionscore("push", package, cwd=root)
        assert s3.list_objects_v2(Bucket=bucket)["KeyCount"] == len(list(package.iterdir())) + 1
        lesionscore("push", write_submission(tmp_path / "s", rows=[mark("case-gone")]), cwd=root)
        api.Repository(root).erase(case="case-gone", reason="asked")
        keys = [item["Key"] for item in s3.list_objects_v2(Bucket=bucket)["Contents"]]
        assert any(key.startswith("study/teams/team/files/") for key in keys)
        assert not any(
            b"case-gone" in s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys
        )
        for name, pull in (("ours", [COMMAND, "pull"]), ("plain", ["dvc", "pull"])):
            shell(*pull, cwd=clone(tmp_path, name))
            assert "passes" in lesionscore(
                "check", tmp_path / name / "data/t1-lung/packages" / package.name
            )
    finally:
        server.stop()


def test_s3_gets_no_checksum_that_it_did_not_ask_for_and_keeps_the_notes(tmp_path, monkeypatch):
    port, sent = free_port(), set()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{port}"
        monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
        boto3.client("s3", region_name="us-east-1").create_bucket(Bucket="hidden")
        application = server._server.app

        def watched(request, respond):
            sent.update(name for name in request if "CHECKSUM" in name or "TRAILER" in name)
            return application(request, respond)

        server._server.app = watched
        repository = api.Repository(
            new_repository(tmp_path / "study", "--hidden-remote", "s3://hidden/a")
        )
        rows = [nodule("kept"), nodule("erased")]
        repository.push(write_package(tmp_path, rows=rows, split="test"))
        repository.erase(case="erased", reason="asked")
        with pytest.raises(api.Rejected, match="it was erased"):
            repository.push(write_package(tmp_path, rows=rows, split="test", labels="v2"))
    finally:
        server.stop()
    assert sent == set()
