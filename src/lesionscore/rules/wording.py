"""A rule file in words and as a drawing. The graph that is drawn is the graph that scores."""

from collections.abc import Iterable, Sequence

from lesionscore.language import ENGLISH, Words
from lesionscore.messages import Message, in_english
from lesionscore.rules.model import ROOT, Edge, Rules, shown
from lesionscore.rules.names import CHALLENGES

CHECKLIST_TITLES = {
    "matching": Message("Matching clause"),
    "one_to_one": Message("One-to-one method"),
    "false_positives": Message("False positives downstream"),
    "primary": Message("Primary lesion"),
    "nulls": Message("Nulls allowed"),
    "invalid": Message("What invalidates a case"),
}


STATUS_WORDS = (
    Message("given"),
    Message("assumed"),
    Message("partly assumed"),
    Message("zero"),
    Message("chance"),
    Message("excluded"),
    Message("detection"),
)


def rule_text(rules: Rules, text: str, say: Words) -> str:
    """A text of a rule file, with its values written out."""
    return say(rules.filled(text))


def checklist_entry(rules: Rules, key: str, say: Words) -> str:
    """An entry of the checklist, in the rule file's own translation if it has one."""
    translation = rules.checklist.get(f"{key}_{say.language}")
    return (
        in_english(rules.filled(translation))
        if translation
        else rule_text(rules, rules.checklist[key], say)
    )


def conditions(edge: Edge, say: Words = ENGLISH) -> str:
    """The conditions under which an edge applies, as text. It is empty if there are none."""
    parts = [f"{name}: {shown(value)}" for name, value in edge.only.items()]
    for name, value in edge.called.items():
        parts.append(say("called {name}: {value}", name=name, value=shown(value)))
    return "; ".join(parts)


def graph_lines(rules: Rules, say: Words, node: str = ROOT, indent: str = "") -> list[str]:
    """The graph below `node`, drawn as a tree of text lines."""
    lines = [] if node != ROOT or not rules.graph else [say(ROOT)]
    edges = [edge for edge in rules.graph if edge.start == node]
    for edge in edges:
        branch, below = ("└─", "   ") if edge is edges[-1] else ("├─", "│  ")
        notes = ", ".join(filter(None, [conditions(edge, say), edge.clause, say(edge.status)]))
        lines += [
            f"{indent}{branch} {say(edge.miss)} → {edge.end}  ({notes})",
            *graph_lines(rules, say, edge.end, indent + below),
        ]
    return lines


def checklist_lines(rules: Rules, say: Words = ENGLISH) -> list[str]:
    """The checklist of the rules, as lines of Markdown."""
    entries = [
        (say(title), checklist_entry(rules, key, say)) for key, title in CHECKLIST_TITLES.items()
    ]
    entries.insert(1, (say("Source"), say(rules.source)))
    entries.append((say("Assumed, in whole or part"), ", ".join(rules.assumed) or say("nothing")))
    drawing = []
    if rules.graph:
        penalties = ""
        drawing = ["", "```text", *graph_lines(rules, say), "```"]
    elif rules.matching:
        penalties = say("none beyond detection.")
    elif rules.track in CHALLENGES or rules.findings:
        penalties = say("as under nulls.")
    else:
        penalties = say("an empty prediction scores Dice 0 and the image's diagonal.")
    entries.append((say("Miss penalties"), penalties))
    return [*(f"- **{title}:** {text}".rstrip() for title, text in entries), *drawing]


def _section(title: str, header: str, rows: Iterable[Sequence[str]]) -> list[str]:
    """A heading and its Markdown table. Without rows, there are no lines."""
    lines = [f"| {' | '.join(row)} |" for row in rows]
    rule = "|---" * (header.count("|") + 1) + "|"
    return ["", f"## {title}", "", f"| {header} |", rule, *lines] if lines else []


def vocabulary_lines(rules: Rules, say: Words = ENGLISH) -> list[str]:
    """A Markdown table of the delivered attributes."""
    rows = []
    for name, field in {**rules.delivered, **rules.findings}.items():
        classes = ", ".join(" ".join(names).strip() for names in field.classes.items())
        rows.append((f"`{name}`", field.kind, ", ".join(field.metrics), say(field.status), classes))
    return _section(say("Vocabulary"), say("Column | Kind | Metrics | Status | Classes"), rows)


def clause_status(rules: Rules, name: str) -> str:
    """Whether a clause is given, assumed or partly assumed."""
    status = rules.clauses[name].status
    return Message("partly assumed") if status == "given" and name in rules.assumed else status


def rules_page(rules: Rules, say: Words = ENGLISH) -> str:
    """Clauses, values, vocabulary, checklist and graph, as Markdown."""
    clauses = (
        (name, say(clause_status(rules, name)), rule_text(rules, clause.text, say))
        for name, clause in rules.clauses.items()
    )
    values = (
        (f"`{name}`", shown(entry.value), entry.clause, say(entry.status))
        for name, entry in rules.values.items()
    )
    groups = (
        (say(group.name), f"{group.weight:g}", say(group.status), ", ".join(group.metrics))
        for group in rules.score
    )
    lines = [
        f"## {say('Checklist')}",
        "",
        *checklist_lines(rules, say),
        *_section(say("Clauses"), say("Clause | Status | Rule"), clauses),
        *_section(say("Values"), say("Name | Value | Clause | Status"), values),
        *vocabulary_lines(rules, say),
        *_section(say("Clinical score"), say("Group | Weight | Status | Metrics"), groups),
    ]
    return "\n".join(lines) + "\n"
