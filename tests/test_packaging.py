import tomllib

from packaging.requirements import Requirement
from support.commands import ROOT

NOT_IN_CORE = {
    *("apprise", "cronsim", "dvc", "great-expectations", "httpx", "prefect", "pysocks"),
    *("argon2-cffi", "fastapi", "fastapi-swagger", "itsdangerous", "limits", "python-multipart"),
    *("filelock", "ruamel-yaml-clib", "scikit-image", "uvicorn"),
}


def needs(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]["dependencies"]


def test_core_has_the_same_ranges():
    shared = [text for text in needs(ROOT) if Requirement(text).name not in NOT_IN_CORE]
    assert needs(ROOT / "core") == shared


def test_every_pin_lies_in_its_range():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(
        line.partition(" ;")[0].split("==")
        for line in lines
        if "==" in line.partition(";")[0] and line[0] != "#"
    )
    for requirement in map(Requirement, needs(ROOT)):
        assert pins[requirement.name] in requirement.specifier, requirement
