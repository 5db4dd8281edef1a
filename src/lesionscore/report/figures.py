"""A result's metrics, arranged for reading: in pairs (MET-13), with the SAFE figures apart."""

from dataclasses import dataclass
from typing import Any

from lesionscore.metrics.metric import SHARE
from lesionscore.scoring.words import headline

Figure = dict[str, Any]


@dataclass(frozen=True)
class Column:
    """One metric down the strata. It has an axis of its own, so unlike quantities never share one."""

    name: str
    figures: list[Figure | None]

    @property
    def axis(self) -> tuple[float, float]:
        defined = [figure for figure in self.figures if figure and figure["value"] is not None]
        ends = [
            figure[key]
            for figure in defined
            for key in ("value", "ci_low", "ci_high")
            if figure[key] is not None
        ]
        if not defined or defined[0]["unit"] == SHARE:
            return 0.0, 1.0
        return min(0.0, *ends), max(1.0, *ends)


@dataclass(frozen=True)
class PairTable:
    rows: list[
        tuple[str | None, str | None]
    ]  # the column stratified by and its value; None for all cases
    columns: list[Column]


def metric_pairs(metrics: dict[str, Figure]) -> list[tuple[str, ...]]:
    """Sensitivity with PPV, and every Dice with its HD95."""
    pairs: list[tuple[str, ...]] = [
        (name, name.replace("sensitivity", "ppv"))
        for name in ("sensitivity", "bone_sensitivity")
        if name in metrics
    ]
    for name in metrics:
        if name.endswith("dice") and name != "matched_dice":
            own = name.removesuffix("dice") + "hd95_mm"
            pairs.append((name, own if own in metrics else "matched_hd95_mm"))
    return [pair for pair in pairs if metrics[pair[0]]["value"] is not None]


def pair_tables(scores: dict[str, Any]) -> list[PairTable]:
    metrics, tables = scores["metrics"], []
    strata = [
        (by, value, stratum["metrics"])
        for by, values in scores.get("strata", {}).items()
        for value, stratum in values.items()
    ]
    lead = [
        name
        for name in dict.fromkeys([headline(scores) or "", "map" if "map" in metrics else "cpm"])
        if name in metrics and not name.startswith("label_")
    ]
    for names in [*metric_pairs(metrics), *([tuple(lead)] if lead and strata else [])]:
        rows = [
            (None, None, metrics),
            *(row for row in strata if any(name in row[2] for name in names)),
        ]
        tables.append(
            PairTable(
                [row[:2] for row in rows],
                [Column(name, [row[2].get(name) for row in rows]) for name in names],
            )
        )
    return tables


def metric_families(metrics: dict[str, Figure]) -> list[tuple[str, dict[str, Figure]]]:
    """Tables that each hold one unit. COCO's figures and the SAFE ones stand apart (MET-6)."""
    families: dict[str, dict[str, Figure]] = {}
    for name, figure in metrics.items():
        family = (
            "safe"
            if figure["clause"].startswith("SAFE")
            else "coco"
            if figure["clause"] == "coco"
            else "main"
        )
        families.setdefault(f"{family}|{figure['unit']}", {})[name] = figure
    return sorted(
        families.items(), key=lambda item: ("main", "coco", "safe").index(item[0].partition("|")[0])
    )
