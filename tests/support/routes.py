"""The three ways from two folders of masks to a result."""

from itertools import count

from lesionscore import api
from support.commands import lesionscore, new_repository

_numbers = count()


def imported(folder, *options, kind="masks", of_model=None):
    """The package and the submission that `import` makes of `reference/` and `prediction/`."""
    out = folder / f"imported-{next(_numbers)}"
    lesionscore("import", kind, folder / "reference", "--reviewed", "--out", out, *options)
    own = options if of_model is None else of_model
    lesionscore("import", kind, folder / "prediction", "--model", "m", "--out", out, *own)
    return next(out.glob("t*_rules-*")), next(out.glob("*_m"))


def quick(folder, **options):
    return api.quick_masks(
        folder / "reference", folder / "prediction", bootstrap=0, workers=1, **options
    )


def quick_and_imported(folder, *import_options, **options):
    """Both results. They must agree on every value."""
    loose = quick(folder, **options)
    packaged = api.score(*imported(folder, *import_options), bootstrap=0, workers=1)
    assert packaged.values["mean_dice"] == loose.values["mean_dice"]
    return loose, packaged


def through_the_pipeline(folder, pairs):
    """The results of some packages and their submissions, in one repository."""
    repository = api.Repository(new_repository(folder / "repository"))
    for package, submission in pairs:
        repository.push(package)
        repository.push(submission)
    return repository.run(direct=True)
