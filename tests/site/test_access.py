"""Who may do what, on a real server with two teams and hidden test labels."""

import io
import json
import re
import sqlite3
import subprocess
import zipfile
from datetime import date

import httpx
import numpy as np
import pytest
from support.commands import COMMAND, free_port, git, lesionscore, new_repository, shell, wait_until
from support.files import mark, nodule, write_image, write_package, write_submission
from support.site import Site, csrf_in

from lesionscore.errors import Failure, Rejected
from lesionscore.repository.storage.entries import SubmissionPushed
from lesionscore.repository.syncing.checkout import Checkout
from lesionscore.site.access import RULES
from lesionscore.site.app import ROUTERS

pytestmark = [pytest.mark.xdist_group("site"), pytest.mark.slow]
SECRET_CASE, ALPHAS_MARK, OPEN_CASE = "hiddencase", "alphasmark", "opencase"
ALPHA, ALPHA_TEST = (f"t1-lung/{name}/alpha/model" for name in ("validation", "test"))
ALL = "alpha beta reviewer stranger lead manager"
SCORES, SENDERS = "alpha beta lead manager", "alpha beta manager"
# Alpha owns the upload, and only `reviewer` is assigned to the queue.
# `*` is everyone, signed in or not.
WHO_MAY = {
    "GET /sign-in": "*",
    "POST /sign-in": "*",
    "GET /language/{language}": "*",
    "GET /static/{name}": "*",
    "GET /": ALL,
    "POST /sign-out": ALL,
    "GET /account": ALL,
    "POST /account/password": ALL,
    "POST /account/token": ALL,
    "GET /api/me": ALL,
    "GET /api/docs": ALL,
    "GET /api/openapi.json": ALL,
    "GET /leaderboard": SCORES,
    "GET /results/{result_path:path}": SCORES,
    "GET /compare": SCORES,
    "GET /history": SCORES,
    "GET /api/results": SCORES,
    "GET /api/history": SCORES,
    "GET /meeting": "lead manager",
    "POST /unfreeze": "lead manager",
    "GET /uploads": SENDERS,
    "GET /api/uploads": SENDERS,
    "POST /api/uploads": SENDERS,
    "GET /git/info/refs": SENDERS,
    "POST /git/git-upload-pack": SENDERS,
    "GET /dvc/{path:path}": "alpha manager",
    "HEAD /dvc/{path:path}": "alpha manager",
    "GET /uploads/{upload_id}": "alpha manager",
    "POST /uploads/{upload_id}": "alpha manager",
    "POST /uploads/{upload_id}/threshold": "alpha manager",
    "GET /api/uploads/{upload_id}": "alpha manager",
    "PUT /api/uploads/{upload_id}/file": "alpha manager",
    "POST /api/uploads/{upload_id}/send": "alpha manager",
    "DELETE /api/uploads/{upload_id}": "alpha manager",
    "GET /queues": "reviewer stranger manager",
    "GET /queues/{queue}": "reviewer manager",
    "GET /queues/{queue}/items/{number}": "reviewer manager",
    "GET /queues/{queue}/items/{number}/picture": "reviewer manager",
    "GET /queues/{queue}/items/{number}/slice": "reviewer manager",
    "GET /queues/{queue}/items/{number}/drawing": "reviewer manager",
    "POST /queues/{queue}/items/{number}/drawing": "reviewer manager",
    "POST /queues/{queue}/delete": "manager",
    "GET /images/{result_path:path}": "manager",
    "GET /queues/{queue}/workbook": "reviewer manager",
    "POST /queues/{queue}/workbook": "reviewer manager",
    "POST /queues/{queue}/items/{number}": "reviewer",
    "POST /queues": "manager",
    "POST /queues/{queue}/reviewers": "manager",
    "GET /queues/{queue}/draft": "manager",
    "POST /queues/{queue}/draft": "manager",
    "GET /accounts": "manager",
    "POST /accounts": "manager",
    "POST /accounts/change": "manager",
    "POST /run": "manager",
    "GET /accounts/edit": "manager",
    "POST /accounts/edit": "manager",
    "GET /tasks/new": "manager",
    "POST /tasks/new": "manager",
    "GET /tracks": SCORES,
    "GET /tracks/{track}/example": "manager",
    "GET /tracks/{track}/{set_name}": SCORES,
    "GET /tracks/{track}/{set_name}/example": SENDERS,
    "GET /tracks/{track}/{set_name}/cases": SENDERS,
    "GET /tracks/{track}/{set_name}/labels": SENDERS,
    "GET /tracks/{track}/{set_name}/manage": "manager",
    "POST /tracks/{track}/{set_name}/images": "manager",
    "POST /tracks/{track}/{set_name}/register": "manager",
    "POST /tracks/{track}/{set_name}/grant": "manager",
    "POST /tracks/{track}/{set_name}/retire": "manager",
    "POST /tracks/{track}/{set_name}/erase": "manager",
    "GET /moves/{result_path:path}": SCORES,
    "GET /failures/{result_path:path}": "alpha manager",
    "GET /compare/table": SCORES,
    "GET /compare/paper": "lead manager",
    "GET /acceptance/{result_path:path}": SCORES,
    "GET /shift/{result_path:path}": "manager",
    "GET /readers": "lead manager",
    "POST /readers": "lead manager",
    "GET /uploads/{upload_id}/picture": "alpha manager",
    "POST /uploads/{upload_id}/answers": "alpha manager",
    "POST /uploads/{upload_id}/cancel": "alpha manager",
    "GET /api/uploads/{upload_id}/files": "alpha manager",
    "POST /uploads/{upload_id}/again": "manager",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    site = Site(new_repository(folder / "study"), "--max-upload-gb", "0.001")
    for name, role in [
        ("alpha", "team"),
        ("beta", "team"),
        ("stranger", "reviewer"),
        ("revoked", "manager"),
    ]:
        site.add(name, role)
    for role in ("reviewer", "lead", "manager"):
        site.add(role, role)
    site.repository.accounts.revoke("revoked")
    with site:
        for split, case in (("validation", OPEN_CASE), ("test", SECRET_CASE)):
            rows = [
                nodule(case, diameter=len(split) + 6),
                nodule(f"{case}-2", x=70.25 + len(split)),
            ]
            site.submit("manager", write_package(folder / split, rows=rows, split=split))
            for team, name, x in (("beta", "b", 1), ("alpha", ALPHAS_MARK, 2)):
                marks = [mark(case, x, lesion_id=name)]
                path = write_submission(
                    folder / f"{team}-{split}",
                    rows=marks,
                    cases=[{"case_id": row["case_id"]} for row in rows],
                    team=team,
                    set=split,
                )
                sent = site.submit(team, path, wait=(team, split) == ("alpha", "test"))
        assert sent.state == "scored"
        site.upload_id = sent.page.rpartition("/")[2]
        site.repository.register(
            "lung",
            guideline="1.0",
            test_freeze=date(2999, 1, 1),
            targets=["sensitivity>=0.1"],
            threshold=0.5,
        )
        # Alpha's score moves, and another of its uploads waits with its preview.
        rows = [nodule(OPEN_CASE, 1, diameter=16), nodule(f"{OPEN_CASE}-2", x=80.25)]
        site.submit("manager", write_package(folder / "v2", rows=rows, labels="v2"), wait=True)
        address = site.upload(
            "alpha",
            write_submission(folder / "next", rows=[mark(OPEN_CASE)], team="alpha"),
            preview=True,
            set="validation",
            plain={"track": "lung"},
        )
        site.client("alpha").post(f"{address}/send", json={})
        site.previewed_id = site.settled("alpha", address)["id"]
        for case in (SECRET_CASE, f"{SECRET_CASE}-2"):
            image = site.root / "images" / "lung" / "test" / f"{case}.nii.gz"
            write_image(image, np.zeros((4, 4, 99), np.uint8), origin=(-2, -2, -2))
        site.repository.reviews.new(
            "lung", set_name="test", source="models", reviewers=["reviewer"]
        )
        yield site


def objects_holding(site, text):
    files = (site.root / ".storage").rglob("files/md5/*/*")
    return {
        f"files/md5/{path.parent.name}/{path.name}"
        for path in files
        if text.encode() in path.read_bytes()
    }


def test_every_route_with_every_caller(site):
    routes = [route for router in ROUTERS for route in router.routes]
    assert {f"{method} {each.path}" for each in routes for method in each.methods} == WHO_MAY.keys()
    assert {route.name for route in routes} == RULES.keys()
    values = {
        "language": "en",
        "name": "site.css",
        "result_path": ALPHA,
        "path": min(objects_holding(site, ALPHAS_MARK) - objects_holding(site, SECRET_CASE)),
        "upload_id": site.upload_id,
        "queue": 1,
        "number": 1,
        "track": "lung",
        "set_name": "validation",
    }
    for request, allowed in WHO_MAY.items():
        values["upload_id"] = site.previewed_id if "/picture" in request else site.upload_id
        method, path = re.sub(
            r"\{(\w+)[^}]*\}", lambda found: str(values[found[1]]), request
        ).split()
        for name in [*ALL.split(), "revoked", None]:
            client = site.client(name)
            # The sign-in form is the one that a token does not spare its CSRF field.
            data = csrf_in(client.get(path)) if request == "POST /sign-in" else None
            params = {"service": "git-upload-pack"} if "refs" in path else None
            answer = client.request(method, path, params=params, data=data)
            is_sent_to_sign_in = "/sign-in?next" in answer.headers.get("location", "")
            is_refused = answer.status_code in (401, 403, 404) or is_sent_to_sign_in
            if "/failures/" in path:  # this model has none
                assert answer.status_code in (303, 403, 404)
                continue
            assert is_refused != (allowed == "*" or name in allowed.split()), (
                request,
                name,
                answer.text,
            )
            assert answer.status_code != 500, (request, name)
            if path == "/account/token" and not is_refused:
                assert client.get("/api/me").status_code == 401
                token = site.repository.accounts.new_token(name)
                site.logins[name] = site.logins[name]._replace(token=token)


def test_no_team_gets_anothers_predictions_or_a_test_label(site):
    pages = [
        *("/leaderboard", "/history", "/compare", "/uploads", "/api/results", "/api/uploads"),
        *(f"/results/{unit}" for unit in (ALPHA, ALPHA_TEST, "t1-lung/test/beta/model")),
        f"/compare?model={ALPHA_TEST}&model=t1-lung/test/beta/model",
        "/results/t1-lung/validation/beta/..%2Falpha/model",
        *(
            "/tracks",
            "/tracks/lung/test",
            "/tracks/lung/test/labels",
            "/meeting",
            f"/moves/{ALPHA}",
        ),
        f"/compare/table?model={ALPHA_TEST}&model=t1-lung/test/beta/model",
        f"/uploads/{site.previewed_id}/picture",
    ]
    seen = {
        name: "".join(site.client(name).get(page).text for page in pages)
        for name in ("alpha", "beta", "lead", "manager")
    }
    assert [name for name, text in seen.items() if ALPHAS_MARK in text] == ["alpha", "manager"]
    assert [name for name, text in seen.items() if SECRET_CASE in text] == ["manager"]
    assert OPEN_CASE not in seen["lead"]
    to_predict = site.client("beta").get("/tracks/lung/test/cases").text
    assert to_predict.split() == ["case_id", SECRET_CASE, f"{SECRET_CASE}-2"]
    assert (
        site.client("lead").get("/compare/paper", params={"model": ALPHA_TEST}).status_code == 400
    )
    catalog = Checkout(site.root).versions.catalog()
    names = {
        f"files/md5/{path.parent.name}/{path.name}"
        for path in (site.root / ".storage").rglob("files/md5/*/*")
    }
    client = site.client("beta")
    got = {
        name: answer.content
        for name in names
        for prefix in ("", "teams/alpha/")
        if (answer := client.get(f"/dvc/{prefix}{name}")).is_success
    }
    assert not [
        name
        for name, data in got.items()
        if ALPHAS_MARK.encode() in data or (b"74.25" in data and SECRET_CASE.encode() in data)
    ]
    listings = {
        entry.path
        for entry in catalog
        if f"files/md5/{entry.listing[:2]}/{entry.listing[2:]}" in got
    }
    assert listings == {
        entry.path
        for entry in catalog
        if "/alpha/" not in entry.path and not entry.path.startswith("hidden/")
    }


def test_a_reviewer_meets_no_score_and_no_model(site):
    client = site.client("reviewer")
    pages = ["/queues", "/queues/1", "/queues/1/items/1", "/queues/1/items/1/picture"]
    text = "".join(client.get(page).text for page in pages)
    assert SECRET_CASE not in text
    with zipfile.ZipFile(io.BytesIO(client.get("/queues/1/workbook").content)) as book:
        text += "".join(book.read(name).decode() for name in book.namelist() if "theme" not in name)
    assert SECRET_CASE in text
    assert not re.findall('alpha|beta|"confidence"|"outcome"|Random|is_random|Every model', text)


def test_a_team_reproduces_its_score_with_plain_git_and_dvc(site, tmp_path):
    token = site.logins["alpha"].token
    git(
        "clone",
        "--quiet",
        site.url.replace("//", f"//alpha:{token}@") + "/git",
        "past",
        cwd=tmp_path,
    )
    clone = tmp_path / "past"
    for setting in (
        ("url", f"{site.url}/dvc"),
        ("auth", "basic"),
        ("user", "alpha"),
        ("password", token),
    ):
        shell("dvc", "remote", "modify", "--local", "teams", *setting, cwd=clone)
    shell("dvc", "pull", "data.dvc", "teams/alpha.dvc", cwd=clone)
    (clone / "results" / ALPHA / "scores.json").unlink()
    shell("dvc", "repro", "-f", cwd=clone)
    git("diff", "--exit-code", f"results/{ALPHA}", cwd=clone)
    shell("git", "push", "origin", "HEAD:other", cwd=clone, status=128)
    assert "alpha (site)" in git("log", "--patch", "--", "ledger", cwd=clone)


def test_the_rules_bind_a_team(site, tmp_path, monkeypatch):
    def refused(path, **options):
        with pytest.raises(Failure) as raised:
            site.submit("beta", path, **options)
        return str(raised.value)

    again = write_submission(
        tmp_path / "again", rows=[mark(SECRET_CASE, 3)], team="beta", set="test"
    )
    assert "Only a manager" in refused(again, reason="please")
    as_alpha = write_submission(tmp_path / "other", rows=[mark(OPEN_CASE)], team="alpha")
    assert "your account's team is beta" in refused(as_alpha)
    assert "only submissions" in refused(write_package(tmp_path, rows=[nodule("a")], labels="v2"))
    guess = write_submission(
        tmp_path / "guess",
        rows=[mark("hiddencas")],
        team="beta",
        model="m",
        set="test",
        threshold=0.5,
    )
    assert "unknown_case" in refused(guess) and SECRET_CASE not in refused(guess)
    (as_alpha / "large.bin").write_bytes(bytes(2 * 10**6))
    assert "0.001 GB" in refused(as_alpha)

    fresh = write_submission(
        tmp_path / "new",
        rows=[mark(SECRET_CASE, 4)],
        team="beta",
        model="new",
        set="test",
        threshold=0.5,
    )
    address = site.upload("beta", fresh)
    site.client("beta").post(f"{address}/send", json={})
    assert site.settled("beta", address)["state"] == "confirm"
    assert not Checkout(site.root).ledger.find(SubmissionPushed, model="new")
    for name in ("../x", "new/../../x", "/etc/x", "other/x"):
        own = site.upload("beta", fresh)
        assert (
            site.client("beta")
            .put(f"{own}/file", content=b"x", headers={"X-File-Name": name})
            .status_code
            == 400
        )
        site.client("beta").delete(own)

    monkeypatch.setenv("LESIONSCORE_TOKEN", site.logins["beta"].token)
    assert "uses look 2 of the 3" in lesionscore("submit", fresh, "--site", site.url, "--yes")
    assert "row 1" in lesionscore("submit", guess, "--site", site.url, status=3)
    # 127.1 is this same server, under a name that `submit` does not know as loopback.
    plain = site.url.replace("127.0.0.1", "127.1")
    assert "https" in lesionscore("submit", fresh, "--site", plain, status=2)
    with pytest.raises(Rejected):
        site.submit("manager", again)
    monkeypatch.setenv("LESIONSCORE_TOKEN", site.logins["manager"].token)
    said = lesionscore("submit", again, "--site", site.url, "--reason", "broken", "--wait", "-y")
    assert "It will get no figure" in said and "Its score is at" in said


def test_sessions_forms_and_the_log(site):
    client = site.signed_in("lead")
    cookie = client.answer.headers["set-cookie"].lower()
    assert client.get("/meeting").is_success and "httponly" in cookie and "samesite=lax" in cookie
    assert client.post("/account/token").status_code == 403
    assert client.post("/account/token", data={"csrf": "guess"}).status_code == 403
    assert client.get("/meeting", headers={"Host": "example.org"}).status_code == 400
    assert client.post("/sign-in", content=bytes(17 * 2**20)).status_code == 413
    copied = site.client()
    copied.cookies.update(client.cookies)
    client.post("/sign-out", data=csrf_in(client.get("/account")))
    assert copied.get("/api/me").status_code == 401

    client = site.signed_in("lead")
    with sqlite3.connect(site.root / "site" / "site.sqlite") as database:
        database.execute("UPDATE sessions SET expires = '2020-01-01T00:00:00+00:00'")
    assert client.get("/api/me").status_code == 401

    statuses = [site.signed_in("stranger", "wrong").answer.status_code for _ in range(6)]
    assert statuses == [401] * 5 + [429] and site.signed_in("stranger").answer.status_code == 429
    site.client("manager").get(f"/results/{SECRET_CASE}")
    stored, log = (site.root / "site" / "site.sqlite").read_bytes(), site.log.read_text()
    for login in site.logins.values():
        assert login.token.encode() not in stored and login.password.encode() not in stored
    assert "sign_in 429" in log and not re.findall(f"{SECRET_CASE}|{OPEN_CASE}|Traceback", log)
    assert git("status", "--porcelain", cwd=site.root) == ""


def test_serve_starts_the_site_with_the_first_account(tmp_path):
    site = Site(new_repository(tmp_path / "study"))
    ports = "--port", str(free_port()), "--site-port", str(site.port)
    with subprocess.Popen(
        [COMMAND, "serve", *ports], cwd=site.root, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert "once there is an account" in server.stdout.readline()
            said = lesionscore("user", "add", "张三", "--role", "lead", cwd=site.root)
            assert "The site is at" in "".join(server.stdout.readline() for _ in range(4))
            answer = wait_until(lambda: site.client(token=said.split()[-1]).get("/api/results"))
            assert (
                json.loads(answer.text) == []
                and httpx.get(f"{site.url}/api/results").status_code == 401
            )
        finally:
            server.terminate()
