"""onnxruntime-web in Chromium, and under Node through the JavaScript client."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from opconform.executors.runner import StartError, open_runner
from opconform.reference.case import Case
from opconform.reports.store import bundle_folder

pytestmark = pytest.mark.usefixtures("runtimes")

EXAMPLES = Path(__file__).parents[2] / "examples"


def gather(data, index=-1):
    return Case.of("Gather", 13, {"data": data, "indices": np.array([index])})


def ask(runner, case):
    return runner.run(case.model().SerializeToString(), case.feeds())[0]


@pytest.mark.parametrize("provider", ["jsep", "webgpu"])
def test_webassembly_never_answers_for_a_gpu_provider(provider):
    lacking = gather(np.arange(3, dtype=np.float64))  # WebGPU has no such type
    with open_runner("onnxruntime-web", {"provider": provider}) as runner:
        assert ask(runner, lacking).status == "unsupported"
        folded = lacking.replace(constants=frozenset(lacking.inputs))
        assert ask(runner, folded).status == "unsupported"
        assert ask(runner, gather(np.arange(3, dtype=np.float32))).output.tolist() == [2]


def test_a_misspelt_provider_is_refused():
    with pytest.raises(StartError, match="choose from wasm, jsep, webgpu"):
        open_runner("onnxruntime-web", {"provider": "webgl"})


def test_the_suite_finds_the_zeros_of_jsep_at_rank_5(opconform, tmp_path):
    executor = ["--executor", "onnxruntime-web", "--executor-option", "provider=jsep"]
    filters = ["--op", "GatherElements", "--dtype", "float32", "--effort", "quick"]
    report = opconform("run", *executor, *filters, "-k", "GatherElements-rank").report
    # Not by its cause, which a busy machine may leave no time to learn.
    finding = next(finding for finding in report.findings if finding.kind == "wrong-values")
    assert len(finding.view.inputs[0].shape) >= 5

    (tmp_path / "opconform.py").write_text("raise ImportError('repro.py must stand alone')")
    script = bundle_folder(tmp_path / "conformance-report", finding.id) / "repro.py"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    repro = subprocess.run([sys.executable, script], env=environment, capture_output=True)
    assert repro.returncode == 1
    assert b"got 0.0" in repro.stdout


@pytest.mark.parametrize(
    "spec", ["onnxruntime-web", "cmd:" + shlex.join(["node", f"{EXAMPLES}/onnxruntime-wasm.mjs"])]
)
def test_webassembly_runs_sessions_refuses_and_declines(spec):
    with open_runner(spec, {}) as runner:
        for data in (np.array(["é\n", ""], object), np.arange(1 << 20), np.ones((2, 0), "f2")):
            first, last = gather(data, 0), gather(data)
            runner.submit(first.model().SerializeToString(), [first.feeds(), last.feeds()])
            (reply,) = runner.receive()
            for output, expected in zip(reply.outputs, [data[:1], data[-1:]], strict=True):
                np.testing.assert_array_equal(output, expected, strict=True)
        assert ask(runner, gather(np.ones(2), 2)).status == "error"
        assert ask(runner, gather(np.ones(2, np.complex64))).status == "unsupported"


def test_the_client_passes_options_limits_logs_and_crashes(tmp_path):
    (tmp_path / "mine.mjs").write_text(f"""
import {{Broken, serve}} from "{(EXAMPLES / "cmd-client.mjs").as_uri()}";
await serve((options) => ({{
  name: options.name,
  limits: {{max_opset: 17}},
  prepare() {{ console.log("chatter"); throw new Broken("worn out"); }},
}}));
""")
    spec = "cmd:" + shlex.join(["node", str(tmp_path / "mine.mjs")])
    with open_runner(spec, {"name": "a=b"}) as runner:
        assert (runner.description.name, runner.description.limits.max_opset) == ("a=b", 17)
        reply = ask(runner, gather(np.ones(2)))
    assert reply.status == "crash"
    assert "worn out" in reply.message
    assert "chatter" in reply.stderr
