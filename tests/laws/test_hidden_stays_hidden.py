"""Law 7: change all of a test result but its release, and nothing that others fetch changes."""

import json
import re
from datetime import date
from itertools import product

import msgspec
import numpy as np
import pytest
from support.commands import git, lesionscore, new_repository, web_server
from support.files import mark, nodule, write_package, write_submission
from support.site import Site

from lesionscore.hosting.uploads import Uploads
from lesionscore.report.context import Context
from lesionscore.report.page import Report
from lesionscore.repository.storage.git import Git
from lesionscore.rules.names import BUILT_IN
from lesionscore.scoring.privacy.release import release_of
from lesionscore.scoring.results.scores import LeftOut, Scores
from lesionscore.site.app import ROUTERS

pytestmark = pytest.mark.needs_whole_product
CASES = [f"case{number:02}" for number in range(40)]
UNITS = [f"t1-lung/test/{team}/model" for team in ("alpha", "beta")]
HASH_OR_TIME = re.compile(
    r"\b[0-9a-f]{7,64}\b|\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?|name=\"csrf\" value=\"[^\"]+\""
    r"|data-csrf=\"[^\"]+\"|127\.0\.0\.1:\d+"
)
RELEASED_FIELDS = {"value", "ci_low", "ci_high", "unit", "clause", "direction", "partner", "family"}


def as_test_result(every_track, track):
    result = every_track.score(*every_track.pairs[track][0], 100)
    result.summary.provenance.set = "test"
    return result


@pytest.mark.xdist_group("laws")
@pytest.mark.parametrize("track", BUILT_IN)
def test_a_release_holds_only_what_hid_1_names(every_track, track):
    scores = as_test_result(every_track, track).summary
    released = msgspec.to_builtins(release_of(scores))
    assert released["counts"].keys() == {"cases", "missing_cases", "invalid_cases"}
    assert not (released["strata"] or released["left_out"] or released["grid"])
    assert released["metrics"]
    for name, figure in released["metrics"].items():
        assert {key for key, value in figure.items() if value is not None} <= RELEASED_FIELDS
        assert figure["value"] == round(scores.metrics[name].value, 3)
        assert scores.metrics[name].patients >= 10


@pytest.mark.xdist_group("laws")
@pytest.mark.parametrize("track", BUILT_IN)
def test_the_rest_of_a_result_moves_neither_its_release_nor_its_page(every_track, track):
    result, random = as_test_result(every_track, track), np.random.default_rng(7)
    scores = msgspec.convert(msgspec.to_builtins(result.summary), Scores)
    for name in scores.counts.keys() - {"cases", "missing_cases", "invalid_cases"}:
        scores.counts[name] += int(random.integers(1, 9))
    for figure in scores.metrics.values():
        figure.n, figure.threshold, figure.reliability = figure.n + 1, random.random(), []
        figure.method, figure.undefined_resamples, figure.reason = "student", 7, "another"
        if figure.value is not None:
            figure.patients += 5 * (figure.patients >= 10)
            figure.value = round(figure.value, 3) + 0.0004
    scores.strata, scores.left_out, scores.grid = {}, {"x": LeftOut(1, 1)}, None
    scores.patients, scores.undelivered, scores.provenance.withdrawn_cases = 1, ["x"], 3
    scores.flags = [*scores.flags, "mixed_spacings", "no_confidences"]
    assert release_of(scores) == release_of(result.summary)

    other = every_track.score(*every_track.pairs[track][-1])
    changed = type(result)(scores, result.rules, other.outcomes)
    pages = (Report(each, Context(), shareable=True).html("en") for each in (result, changed))
    assert len(set(pages)) == 1


def play(folder, world, alerts):
    """Two worlds have other labels, subgroups and pairings, and the same overall figures."""
    ill = CASES[world::2]
    rows = [nodule(case, diameter=11 + 14 * world * (at % 2)) for at, case in enumerate(ill)]
    rows += [nodule(case, x=200, ignore=True) for case in CASES[: 9 * world]]
    cases = [
        {"case_id": case, "centre": f"h{at // (10 + 3 * world)}"} for at, case in enumerate(CASES)
    ]
    # Alpha sends the same files in both worlds, and finds half of the lesions.
    alpha = [mark(case, 0 if at < 20 else 50) for at, case in enumerate(CASES)]
    found = ill[6:] if world else ill[:14]
    beta = [mark(case, 0 if case in found else 50) for case in CASES]
    beta += [mark(case, 1) for case in found[-5:] * world]

    site = Site(new_repository(folder / "study"))
    params = site.root / "params.yaml"
    params.write_text(params.read_text("utf-8").replace("resamples: 100", "resamples: 0"), "utf-8")
    git("commit", "--quiet", "-am", "No intervals, which the two worlds draw apart", cwd=site.root)
    for name, role in (
        ("alpha", "team"),
        ("beta", "team"),
        ("lead", "lead"),
        ("manager", "manager"),
    ):
        site.add(name, role)
    with site:
        site.submit("manager", write_package(folder, rows=rows, cases=cases, split="test"))
        for team, marks in (("alpha", alpha), ("beta", beta)):
            path = write_submission(folder / team, rows=marks, team=team, set="test")
            assert site.submit(team, path, wait=True).state == "scored"
        site.repository.register(
            "lung", guideline="1.0", test_freeze=date(2999, 1, 1), targets=["sensitivity>=0.1"]
        )
        # One lesion moves away, so that every score changes and is alerted.
        rows[8]["y"] = 99
        second = write_package(folder, rows=rows, cases=cases, split="test", labels="v2")
        assert site.submit("manager", second, wait=True).state == "scored"
        lesionscore("run", "--direct", cwd=site.root)
        seen = {name: fetched_by(site, name) for name in ("alpha", "lead", "manager")}
        seen["git"] = all_in_git(site, folder)
    lesionscore("report", cwd=site.root)
    pages = sorted((site.root / "reports").rglob("*.html"))
    seen["reports"] = {str(path.relative_to(site.root)): path.read_text("utf-8") for path in pages}
    seen["alerts"] = dict(enumerate(alerts))
    return {
        who: {name: HASH_OR_TIME.sub("#", text) for name, text in texts.items()}
        for who, texts in seen.items()
    }


def fetched_by(site, name):
    """The answer of every route that can be read, for every result and upload."""
    client, texts = site.signed_in(name), {}
    uploads = [each.id for each in Uploads(site.root).find()]
    objects = sorted((site.root / ".storage" / "hidden").glob("files/md5/*/*"))
    choices = {
        "result_path": UNITS,
        "upload_id": uploads,
        "language": ["en"],
        "name": ["site.css"],
        "queue": [1],
        "number": [1],
        "track": ["lung"],
        "set_name": ["test"],
        "path": [f"files/md5/{path.parent.name}/{path.name}" for path in objects[:12]],
    }
    routes = [each.path for router in ROUTERS for each in router.routes if "GET" in each.methods]
    for language in ("zh", "en"):
        client.get(f"/language/{language}")
        for route in (each for each in routes if "{language}" not in each):
            blanks = re.findall(r"\{(\w+)", route)
            for at, values in enumerate(product(*(choices[blank] for blank in blanks))):
                path = re.sub(r":path", "", route).format(**dict(zip(blanks, values, strict=True)))
                answer = client.get(path, params={"model": UNITS})
                texts[language, route, at] = f"{answer.status_code} {answer.text}"
    return texts


def all_in_git(site, folder):
    """Every file of every commit, as a team clones it from the site."""
    url = site.url.replace("//", f"//alpha:{site.logins['alpha'].token}@")
    git("clone", "--quiet", f"{url}/git", "clone", cwd=folder)
    texts = {}
    for at, commit in enumerate(git("rev-list", "HEAD", cwd=folder / "clone").split()):
        texts[at] = git("log", "-1", "--format=%B", commit, cwd=folder / "clone")
        for name, data in Git(folder / "clone").files(commit, ".").items():
            if name not in (".dvc/config", ".dvc/marked"):  # they hold each world's own folder
                texts[at, HASH_OR_TIME.sub("#", name)] = data.decode()
    return texts


@pytest.mark.slow
def test_two_test_results_with_one_release_look_the_same_by_every_way_out(tmp_path, monkeypatch):
    worlds = []
    for world in (0, 1):
        alerts = []

        def answer(body, alerts=alerts):
            alerts.append("{title}: {message}".format_map(json.loads(body)))
            return 200, b""

        with web_server(answer) as address:
            monkeypatch.setenv("LESIONSCORE_ALERTS", f"json://{address}")
            worlds.append(play(tmp_path / str(world), world, alerts))
    first, second = worlds
    for who in first.keys() - {"manager"}:
        assert first[who].keys() == second[who].keys()
        for name, text in first[who].items():
            assert text == second[who][name], (who, name)
    assert any("a score changed" in text for text in first["alerts"].values())
    assert "0.450" in first["alpha"]["en", "/results/{result_path:path}", 0]
    assert "Why the score moved" in first["alpha"]["en", "/moves/{result_path:path}", 0]
    for route in ("/results/{result_path:path}", "/moves/{result_path:path}", "/compare"):
        assert first["manager"]["en", route, 0] != second["manager"]["en", route, 0]
