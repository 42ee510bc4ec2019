"""One module for each operator. Each defines `SUBJECT`, and is found by being here."""

from importlib import import_module
from pkgutil import iter_modules

from ..subject import Subject

_FOUND: list[Subject] = [
    import_module(f"{__name__}.{module.name}").SUBJECT for module in iter_modules(__path__)
]
SUBJECTS = {subject.name: subject for subject in _FOUND}
