"""One `quick` command for several models: each one's result, and their comparison."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lesionscore.api.words import flag_texts, headline_cells
from lesionscore.cli.explaining import print_comparison
from lesionscore.cli.terminal import deliver, print_notes, print_paragraph, printable, show
from lesionscore.errors import Rejected, WrongUsage
from lesionscore.messages import COMMA, Message, joined
from lesionscore.spelling import quoted

if TYPE_CHECKING:
    from lesionscore.api.types import Result


def model_names(given: Sequence[Path]) -> dict[str, Path]:
    """A model is named by NAME=PATH, or else by the parts of its path that tell it apart.

    >>> list(model_names([Path("runs/unet/out"), Path("runs/swin/out"), Path("ours=x/y")]))
    ['unet', 'swin', 'ours']
    >>> list(model_names([Path("预测 [甲]"), Path("预测 (乙)")]))
    ['预测_甲', '预测_乙']
    """
    from lesionscore.api.files import FOLDER_NAME, model_named_after

    stated = {path: str(path).partition("=") for path in given if not path.exists()}
    stated = {path: parts for path, parts in stated.items() if parts[1]}
    parts = {path: path.absolute().parts for path in given if path not in stated}
    models: dict[str, Path] = {}
    for path in given:
        if is_stated := path in stated:
            name, _, place = stated[path]
            path = Path(place).expanduser()
        else:
            telling = [
                part
                for part in parts[path]
                if any(part not in of_path for of_path in parts.values())
            ]
            name = (telling or [path.absolute().name])[-1]
            if sum(name in of_path for of_path in parts.values()) > 1:
                name = "-".join(telling)
            name = Path(name).stem if path.is_file() and name == path.name else name
        if is_stated and not FOLDER_NAME.fullmatch(name):
            raise WrongUsage(
                Message(
                    "{name!r} cannot name a model. Use up to 60 letters, digits, - and _.",
                    name=name,
                )
            )
        name = name if FOLDER_NAME.fullmatch(name) else model_named_after(Path(name))
        if name.casefold() in map(str.casefold, models):
            raise WrongUsage(
                Message(
                    "{path} needs a short name of its own. Give it one, as in model_a={path}.",
                    path=path,
                )
            )
        models[name] = path
    return models


def deliver_each(
    score: Callable[[Path], "Result"], given: Sequence[Path], out: Path, *, workbook: bool
) -> None:
    """One model's result goes into `out`. Several get a folder each, and are compared."""
    from lesionscore import api
    from lesionscore.api.files import SCORES, write_json
    from lesionscore.api.studies import COMPARISON

    is_several = len(given) > 1
    if (out / (SCORES if is_several else COMPARISON)).exists():
        held = Message("one model's result") if is_several else Message("several models' results")
        raise WrongUsage(Message("{out} holds {held}. Choose another --out.", out=out, held=held))
    if not is_several:
        is_named = not given[0].exists() and "=" in str(given[0])
        (path,) = model_names(given).values() if is_named else given
        deliver(score(path), out, workbook=workbook)
        return
    results = {name: _of_model(name, score, path) for name, path in model_names(given).items()}
    scored = (result.outcomes.cases["case_id"] for result in results.values() if result.outcomes)
    if len(set(map(tuple, scored))) > 1:
        counts = joined(
            COMMA,
            (
                Message("{name} has {cases}", name=name, cases=result.counts["cases"])
                for name, result in results.items()
            ),
        )
        raise WrongUsage(
            Message(
                "The models were scored on different cases ({counts}), so they cannot be "
                "compared. With --predicted-only, give each the same folds; with tables, give "
                "--cases.",
                counts=counts,
            )
        )
    for name, result in results.items():
        result.write(out / name, workbook=workbook)
        metric, value, interval = headline_cells(result.summary)
        show(
            joined(" ", [f"{printable(name)}:", metric, value])
            + (" (" + interval + ")" if interval else "")
        )
        print_notes(result.notes)
    for text in dict.fromkeys(
        text for result in results.values() for text in flag_texts(result.summary)
    ):
        print_paragraph(Message("Note"), text)
    comparison = api.compare(results)
    write_json(out / COMPARISON, comparison)
    show()
    print_comparison(comparison)
    show(
        Message(
            "Written to {out}. For tables and figures, run: lesionscore paper {out} --out paper",
            out=quoted(str(out)),
        )
    )


def _of_model(name: str, score: Callable[[Path], "Result"], path: Path) -> "Result":
    """Folders of several models often have one name, so each problem says whose it is."""
    try:
        return score(path)
    except Rejected as rejected:
        raise Rejected(
            replace(
                each,
                cause=Message("{cause} (when scoring {name})", cause=each.cause, name=name),
                fix=_for_one_model(each.fix),
            )
            for each in rejected.problems
        ) from None


def _for_one_model(fix: str) -> str:
    if "--" not in fix:
        return fix
    return Message(
        "{fix}. An option applies to every model here. If only this one needs it, score each "
        "model by itself, and then run compare",
        fix=fix,
    )
