"""A rule file in words and as a drawing. The graph that is drawn is the graph that scores."""

from lesionscore.rules.model import ROOT, Edge, Rules, shown
from lesionscore.rules.names import CHALLENGES

CHECKLIST_TITLES = {
    "matching": "Matching clause",
    "one_to_one": "One-to-one method",
    "false_positives": "False positives downstream",
    "primary": "Primary lesion",
    "nulls": "Nulls allowed",
    "invalid": "What invalidates a case",
}


def conditions(edge: Edge) -> str:
    """The conditions under which an edge applies, as text. It is empty if there are none."""
    parts = [f"{name}: {shown(value)}" for name, value in edge.only.items()]
    return "; ".join(
        [*parts, *(f"called {name}: {shown(value)}" for name, value in edge.called.items())]
    )


def graph_lines(rules: Rules, node: str = ROOT, indent: str = "") -> list[str]:
    """The graph below `node`, drawn as a tree of text lines."""
    lines = [] if node != ROOT or not rules.graph else [ROOT]
    edges = [edge for edge in rules.graph if edge.start == node]
    for edge in edges:
        branch, below = ("└─", "   ") if edge is edges[-1] else ("├─", "│  ")
        notes = ", ".join(filter(None, [conditions(edge), edge.clause, edge.status]))
        lines += [
            f"{indent}{branch} {edge.miss} → {edge.end}  ({notes})",
            *graph_lines(rules, edge.end, indent + below),
        ]
    return lines


def checklist_lines(rules: Rules) -> list[str]:
    """The checklist of the rules, as lines of Markdown."""
    lines = [
        f"- **{title}:** {rules.filled(rules.checklist[key])}"
        for key, title in CHECKLIST_TITLES.items()
    ]
    lines.insert(1, f"- **Source:** {rules.source}")
    lines.append(f"- **Assumed, in whole or part:** {', '.join(rules.assumed) or 'nothing'}")
    if rules.matching and not rules.graph:
        return [*lines, "- **Miss penalties:** none beyond detection."]
    if rules.track in CHALLENGES:
        return [*lines, "- **Miss penalties:** as under nulls."]
    if not rules.graph:
        return [
            *lines,
            "- **Miss penalties:** an empty prediction scores Dice 0 and the image's diagonal.",
        ]
    return [*lines, "- **Miss penalties:**", "", "```text", *graph_lines(rules), "```"]


def vocabulary_lines(rules: Rules) -> list[str]:
    """A Markdown table of the delivered attributes. Without any, there are no lines."""
    lines = [
        "",
        "## Vocabulary",
        "",
        "| Column | Kind | Metrics | Status | Classes |",
        "|---|---|---|---|---|",
    ]
    for name, attribute in rules.delivered.items():
        classes = ", ".join(
            f"{english} {chinese}".strip() for english, chinese in attribute.classes.items()
        )
        metrics = ", ".join(attribute.metrics)
        lines.append(
            f"| `{name}` | {attribute.kind} | {metrics} | {attribute.status} | {classes} |"
        )
    return lines if rules.delivered else []


def rules_page(rules: Rules) -> str:
    """Clauses, values, vocabulary, checklist and graph, as Markdown."""
    lines = [
        "## Checklist",
        "",
        *checklist_lines(rules),
        "",
        "## Clauses",
        "",
        "| Clause | Status | Rule |",
    ]
    lines.append("|---|---|---|")
    for name, clause in rules.clauses.items():
        status = (
            "partly assumed"
            if clause.status == "given" and name in rules.assumed
            else clause.status
        )
        lines.append(f"| {name} | {status} | {rules.filled(clause.text)} |")
    lines += ["", "## Values", "", "| Name | Value | Clause | Status |", "|---|---|---|---|"]
    lines += [
        f"| `{name}` | {shown(v.value)} | {v.clause} | {v.status} |"
        for name, v in rules.values.items()
    ]
    lines += vocabulary_lines(rules)
    if rules.score:
        lines += [
            "",
            "## Clinical score",
            "",
            "| Group | Weight | Status | Metrics |",
            "|---|---|---|---|",
        ]
    lines += [
        f"| {g.name} | {g.weight:g} | {g.status} | {', '.join(g.metrics)} |" for g in rules.score
    ]
    return "\n".join(lines) + "\n"
