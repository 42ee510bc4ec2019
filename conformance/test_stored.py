"""The executor passes cases that are read from files, not drawn."""

import pytest

from opconform.conformance.plugin.messages import Gone
from opconform.conformance.run import stored


@pytest.mark.draws("earlier", only_if=lambda inherited, op: op in inherited.earlier)
def test_earlier_failures_are_gone(suite, op, earlier):
    for name, bundle in earlier.items():
        trials = stored.bundle_trials(bundle, name)
        if len(trials) > 1:  # it needs the state that its own earlier cases leave, and no other
            suite.shared.link.restart()
        statuses = {end.status for answer in suite.run(trials) for end in suite.record(answer)}
        # One that fails again has a new bundle. A race that stayed away may still be there.
        has_passed = statuses == {"passed"} and bundle.repeats == 1
        if has_passed or statuses & {"failed", "advisory", "known"}:
            suite.shared.tell(Gone(name))
    suite.conclude()


@pytest.mark.draws("stored")
def test_passes_onnx_node_tests(suite, op):
    suite.check(suite.run(stored.node_tests(op)))


@pytest.mark.draws("stored")
def test_passes_package_tests(suite, op):
    try:
        packages = suite.shared.settings.executor_options.get("packages")
        trials = list(stored.package_tests(op, packages))
    except ValueError as error:
        raise pytest.UsageError(str(error)) from None
    suite.check(suite.run(trials))
