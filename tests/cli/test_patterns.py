import random

from lesionscore.cli.patterns import expanded


def test_a_name_without_a_star_or_a_question_mark_stays_as_typed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("v", "other")
    chosen = random.Random(0)
    names = sorted(
        {"".join(chosen.choices("v2[]!-$%~模", k=chosen.randint(1, 4))) for _ in range(600)}
    )
    for name in names:
        (tmp_path / name).mkdir()
    assert expanded(names) == names


def test_a_star_gives_the_names_that_fit_or_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("r[1]/b", "r[1]/a", "r1/c"):
        (tmp_path / name).mkdir(parents=True)
    target = "sensitivity[centre=*]>=0.7"
    assert expanded(["r[1]/*", target]) == ["r[1]/a", "r[1]/b", target]
