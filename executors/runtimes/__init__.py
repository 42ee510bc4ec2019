"""Third-party runtimes and optimisers.

Each module is copied whole into a failure's repro.py, so of opconform it imports only modules of
this folder, as `from .module import names` on one line. They are copied in that line's place. Its
class takes the options as keyword arguments and has `version`, `device` and `run(model, feeds)`.
It may have `prepare(model)`, which returns a function of the feeds; `limits`, a dict of the fields
of `Limits`; `graphs = False`, if it takes only one node; and `close()`. It raises
NotImplementedError for what the runtime says it does not implement, and ConnectionError when the
device is lost.

With `passes`, a list of names, `prepare` takes those to switch off as a second argument. An
optimiser has `optimise(model, without=())` in place of `run` and `prepare`.
"""
