"""The properties that an executor must have, in the order they run: cheap and small ones first."""

import pytest

from opconform.conformance import stored


def test_earlier_failures_are_gone(suite, failed_op):
    suite.check_earlier(failed_op)


@pytest.mark.jobs("small")
def test_matches_reference(suite, job):
    """Small cases of one dtype and mode."""
    suite.check(job)


@pytest.mark.jobs("bins")
def test_matches_reference_in_every_bin(suite, job):
    """Small cases over shapes, index patterns and the ways to write a node down."""
    suite.check(job)


def test_passes_onnx_node_tests(suite, op):
    suite.check_stored(op, stored.node_tests(op))


def test_passes_package_tests(suite, op):
    suite.check_stored(
        op, stored.package_tests(op, suite.settings.executor_options.get("packages"))
    )


@pytest.mark.jobs("twins")
def test_tells_near_twins_apart(suite, job):
    """Cases that differ in one respect, in a row, which a stale cache would confuse."""
    suite.check(job)


@pytest.mark.jobs("laws")
def test_obeys_law(suite, job):
    suite.check(job)


@pytest.mark.jobs("invalid")
def test_refuses_invalid_cases(suite, job):
    suite.check(job)


@pytest.mark.jobs("medium")
def test_matches_reference_on_fast_paths(suite, job):
    """Thousands of elements, crossed with every dtype, mode and index pattern."""
    suite.check(job)


@pytest.mark.jobs("contended")
def test_loses_no_update(suite, job):
    """Many updates aimed at one place, with exact sums, many times."""
    suite.check(job)


@pytest.mark.jobs("large", "giant")
def test_matches_reference_past_size_cliffs(suite, job):
    """Each size on its own, up to a little over 2^24 elements."""
    suite.check(job)
