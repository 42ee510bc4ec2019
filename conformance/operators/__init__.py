"""One module for each operator. Each defines `SUBJECT`, and is found by being here."""

from importlib import import_module
from pkgutil import iter_modules

from ..generate.subject import Subject

_FOUND: list[Subject] = [
    import_module(f"{__name__}.{module.name}").SUBJECT
    for module in iter_modules(__path__)
    if not module.ispkg
]
SUBJECTS = {subject.name: subject for subject in _FOUND}
