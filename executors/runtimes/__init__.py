"""Third-party runtimes.

Each module is copied whole into a failure's repro.py, so it imports nothing from opconform. Its
class takes the options as keyword arguments and has `version`, `device`, `run(model, feeds)` and
perhaps `close()`. `run` raises NotImplementedError for what the runtime says it does not
implement, and ConnectionError when the device is lost.
"""
