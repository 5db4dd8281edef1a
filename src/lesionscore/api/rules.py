"""A track's rules in words, and files to fill in for it."""

from pathlib import Path

from lesionscore.api.places import Place, rulebook_near
from lesionscore.authoring import templates
from lesionscore.language import Language, Words
from lesionscore.messages import Message
from lesionscore.rules.wording import rules_page


def describe_rules(
    track: str, *, version: str = "v1", rules: Place | None = None, lang: Language = "en"
) -> str:
    """Run a rule file's cases. Returns its checklist, graph, clauses and vocabulary as Markdown."""
    say = Words(lang)
    rulebook = rulebook_near(Path(), rules)
    loaded = rulebook.track(rulebook.named(track), version)
    if files := [path.name for path in rulebook.case_files(loaded)]:
        cases = say.message(Message("Every case in {files} holds.", files=", ".join(files)))
    else:
        cases = say.message(
            Message("No {version}.cases.csv lies beside the rule file.", version=version)
        )
    title = say.message(
        Message("# {folder}, rules {version}", folder=loaded.rules.folder, version=version)
    )
    return f"{title}\n\n{rules_page(loaded.rules, say)}\n{cases}\n"


def write_templates(
    track: str, out: Place = ".", *, version: str = "v1", rules: Place | None = None
) -> list[Path]:
    """Write a package and a submission to fill in. Returns the two folders."""
    rulebook = rulebook_near(out, rules)
    return templates.write_templates(rulebook.track(rulebook.named(track), version), Path(out))


def lesions_schema(
    track: str, *, version: str = "v1", rules: Place | None = None
) -> dict[str, object]:
    """The JSON Schema of a submission's `lesions.json`."""
    rulebook = rulebook_near(Path(), rules)
    return templates.lesions_schema(rulebook.track(rulebook.named(track), version))
