"""`task`: the first rule file of a site's own task, and its first cases."""

from pathlib import Path

from lesionscore.authoring.first_cases import first_cases
from lesionscore.errors import WrongUsage
from lesionscore.formats.documents import MAX_YAML_BYTES
from lesionscore.formats.files import read_bytes, write_atomically
from lesionscore.messages import Message
from lesionscore.rules.case_task import CASE_GEOMETRY, case_task_file, declared_findings
from lesionscore.rules.loading import completed, parse_rules
from lesionscore.rules.names import BUILT_IN, FIRST_TASK_NUMBER, is_task_name
from lesionscore.rules.task_choices import DeclaredChoices
from lesionscore.rules.task_options import TaskOptions, task_file
from lesionscore.tracks.base import Track
from lesionscore.tracks.registry import checked_track


def declare_task(site: Path, name: str, choices: DeclaredChoices) -> Track:
    """Write `<name>/v1.yaml` and `<name>/v1.cases.csv` into a site's rules folder."""
    if not is_task_name(name):
        raise WrongUsage(
            Message(
                "{name!r} cannot name a task. Use up to 40 lower-case letters of any script, "
                "digits, _ and -, begin with a letter, and avoid the names of the public "
                "protocols and of {built_in}.",
                name=name,
                built_in=", ".join(BUILT_IN),
            )
        )
    if (site / name).exists():
        raise WrongUsage(
            Message(
                "{path} already exists. To change its rules, copy v1.yaml to v2.yaml; or choose "
                "another name.",
                path=site / name,
            )
        )
    text = _rule_file(name, _next_number(site), choices)
    track = checked_track(completed(parse_rules(text.encode(), Message("the options"))))
    write_atomically(site / name / "v1.cases.csv", first_cases(track))
    write_atomically(site / name / "v1.yaml", text)
    return track


def _rule_file(name: str, number: int, choices: DeclaredChoices) -> str:
    given = {key: value for key, value in choices.items() if value not in (None, False)}
    if given.get("geometry") == CASE_GEOMETRY:
        if given.keys() - {"geometry", "findings"}:
            raise WrongUsage(
                Message("A task by case has no lesions to match. Give it only its --finding.")
            )
        return case_task_file(name, number, declared_findings(choices.get("findings", ())))
    if "findings" in given:
        raise WrongUsage(Message("A finding belongs to a whole case. Give --geometry case."))
    options, _ = TaskOptions.among(given)
    geometry, dimensions = options.stated_geometry()
    if geometry is None:
        raise WrongUsage(Message("A task needs its geometry: mask, box, point, polygon or case."))
    matching = options.matching(geometry, dimensions)
    return task_file(name, number, matching, list(options.class_labels()))


def _next_number(site: Path) -> int:
    numbers = [FIRST_TASK_NUMBER - 1]
    for path in site.glob("*/*.yaml"):
        if path.parent.name not in BUILT_IN:
            name = f"rules/{path.parent.name}/{path.name}"
            numbers.append(parse_rules(read_bytes(path, MAX_YAML_BYTES), name).number or 0)
    return max(numbers) + 1
