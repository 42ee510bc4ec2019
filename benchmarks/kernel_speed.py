"""Time the kernels beside onnxruntime WebGPU and PyTorch CUDA, all in one run.

    python benchmarks/kernel_speed.py results.json
    python benchmarks/kernel_report.py results.json --chart docs/kernel-speed.svg

Every result of ours is checked before it is timed, and so is every peer's. A step that fails is
recorded with its cause, and the run goes on.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import kernel_tiny
import numpy as np
from kernel_untuned import random_calls, random_sums
from kernel_yardstick import yardstick

from opconform.conformance.cli.commands.bench import checker
from opconform.kernels import Device, get_kernel
from opconform.kernels.bench import Bench, Timing, wall_ms
from opconform.kernels.bench_cases import BenchCase, read_bench
from opconform.kernels.package import package_folders
from opconform.reference.case import Case
from opconform.reference.contract import case_of_call
from opconform.reference.oracle import expect

if TYPE_CHECKING:
    from kernel_torch import Peer

Row = dict[str, Any]
GROUPS = ["workload", "cliff", "untuned", "sums", "tiny"]
PEERS = ["torch", "compiled", "torch_deterministic", "onnxruntime"]
WGPU_ONLY = {"shader-float32-atomic"}
kernel_for = cache(lambda op, device: get_kernel(f"ai.onnx.{op}", device=device))


class Job:
    """A case with its tensors drawn, and the ways to time it."""

    def __init__(self, op: str, case: BenchCase) -> None:
        self.op, self.case, self.inputs = op, case, case.draw()
        self.node = case_of_call(op, self.inputs, case.attributes, case.outputs)
        self.check = checker(self.node)
        # Lists such as `starts` are constants in a model, so the peers get them on the host too.
        self.lists = [name for name, recipe in case.inputs.items() if recipe.data is not None]
        self.tensors = {name: x for name, x in self.inputs.items() if name not in self.lists}

    def timing(self, bench: Bench, *, deterministic: bool = False) -> Timing:
        case = self.case.model_copy(update={"deterministic": deterministic})
        prepared = bench.prepare(kernel_for(self.op, bench.device), case, self.inputs)
        return bench.measure(prepared, prepared.call.variants[0], self.check)

    def ours(self, bench: Bench) -> Row:
        return asdict(self.timing(bench))

    def deterministic(self, bench: Bench) -> Row:
        return {"deterministic_ms": self.timing(bench, deterministic=True).gpu_ms}

    def against_yardstick(self, bench: Bench) -> Row:
        timing = self.timing(bench)
        plain = Job("ScatterND", yardstick(self.case, timing.least_bytes))
        return {**asdict(timing), "yardstick_ms": plain.timing(bench).gpu_ms}

    def browser(self, bench: Bench) -> Row:
        timing = self.timing(bench)
        return {"browser_ms": timing.gpu_ms, "browser_variant": timing.variant}

    def numpy(self, bench: Bench) -> Row:
        kernel = kernel_for(self.op, bench.device)
        return {"numpy_ms": wall_ms(partial(kernel, **self.inputs, **self.case.attributes))}

    def loop(self, bench: Bench) -> Row:
        return {"loop_ms": bench.loop_ms(kernel_for(self.op, bench.device), self.case, self.inputs)}

    def torch(self) -> Row:
        peer = self._checked(self._peer())
        return {"torch_ms": peer.gpu_ms(), "torch_loop_ms": peer.loop_ms()}

    def compiled(self) -> Row:
        peer = self._peer()
        peer.compile()
        return {"compiled_ms": self._checked(peer).gpu_ms()}

    def torch_deterministic(self) -> Row:
        import kernel_torch

        with kernel_torch.deterministic():
            return {"torch_deterministic_ms": self._checked(self._peer()).gpu_ms()}

    def _peer(self) -> "Peer":
        from kernel_torch import Peer

        settings = self.case.attributes | {name: self.inputs[name].tolist() for name in self.lists}
        return Peer(self.op, self.tensors, settings, in_place=self.case.in_place)

    def _checked(self, peer: "Peer") -> "Peer":
        pairs = zip(peer.results(self._expected[0].dtype), self._expected, strict=True)
        self._require_right([result.reshape(right.shape) for result, right in pairs])
        return peer

    @cached_property
    def _expected(self) -> Sequence[np.ndarray]:
        return expect(self.node).outputs

    def onnxruntime(self) -> Row:
        import kernel_onnxruntime

        opset, case = max(self.node.opset, 18), self.case
        node = Case.of(
            self.op, opset, self.inputs, case.attributes, self.lists, outputs=case.outputs
        )
        model = node.model()
        call = kernel_onnxruntime.prepare(model, self.tensors)
        outputs = call()
        self._require_right(outputs)
        return {
            "onnxruntime_numpy_ms": wall_ms(call),
            "onnxruntime_ms": kernel_onnxruntime.gpu_ms(model, self.tensors, outputs),
        }

    def _require_right(self, outputs: list[np.ndarray]) -> None:
        if wrong := self.check(*outputs, pedantic=False):
            raise ValueError(f"wrong result: {wrong}")


def attempt(steps: dict[str, Callable[[], Row]]) -> Row:
    row, errors = {}, {}
    for name, step in steps.items():
        try:
            row |= step()
        except Exception as error:  # the peers raise types of their own
            errors[name] = " ".join(f"{type(error).__name__}: {error}".split())[:300]
    return {**row, "errors": errors} if errors else row


def cases_of(group: str, seed: int) -> list[tuple[str, BenchCase]]:
    if group == "untuned":
        return random_calls(seed)
    if group == "sums":
        return random_sums(seed)
    return [
        (folder.name.rpartition(".")[2], case)
        for folder in package_folders()
        for case in read_bench(folder / "bench.json")
        if case.group == group
    ]


def steps_of(group: str, job: Job, best: Bench, browser: Bench) -> dict[str, Callable[[], Row]]:
    ours = {"ours": partial(job.ours, best)}
    in_a_browser = {"browser": partial(job.browser, browser)}
    if group == "cliff":
        return {"ours": partial(job.against_yardstick, best)} | in_a_browser
    if group == "sums":
        ours["deterministic"] = partial(job.deterministic, best)
        return ours | {"torch_deterministic": job.torch_deterministic}
    steps = ours | {"loop": partial(job.loop, best), "torch": job.torch, "compiled": job.compiled}
    if group == "workload":
        steps |= in_a_browser | {"numpy": partial(job.numpy, best), "onnxruntime": job.onnxruntime}
    return steps


def rows(args: argparse.Namespace, best: Bench, browser: Bench) -> Iterator[Row]:
    left_out = set(PEERS) - set(args.peers)
    for group in args.groups:
        if group == "tiny":
            for op in kernel_tiny.CASES:
                steps = {"ours": partial(kernel_tiny.measure, best.device, op)}
                yield {"group": group, "op": op, "case": op, **attempt(steps)}
        for op, case in cases_of(group, args.seed):
            if fnmatchcase(case.name, args.only):
                steps = steps_of(group, Job(op, case), best, browser)
                row = attempt({name: step for name, step in steps.items() if name not in left_out})
                reduces = case.attributes.get("reduction", "none") != "none"
                yield {"group": group, "op": op, "case": case.name, "reduces": reduces, **row}


def installed(name: str) -> str | None:
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("results", type=Path)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--only", default="*", metavar="PATTERN", help="of case names")
    parser.add_argument("--seed", type=int, default=0, help="of the untuned cases")
    parser.add_argument("--adapter")
    args = parser.parse_args()

    best = Bench(Device.open(args.adapter))
    browser = Bench(Device.open(args.adapter, best.device.features - WGPU_ONLY))
    libraries = "wgpu", "torch", "onnxruntime", "onnxruntime-ep-webgpu"
    results = {
        "version": 1,
        "device": best.device.name,
        "driver": best.device.wgpu.adapter.info["description"],
        "libraries": {name: installed(name) for name in libraries},
        "copy_gb_per_s": best.copy_bytes_per_ms / 1e6,
        "seed": args.seed,
        "rows": [],
    }
    start = time.monotonic()
    for row in rows(args, best, browser):
        shown = (f"{k}={v:.4g}" for k, v in row.items() if k.endswith("_ms"))
        print(f"{time.monotonic() - start:4.0f} s", row["case"], *shown, row.get("errors", ""))
        results["rows"].append(row)
        args.results.write_text(json.dumps(results, indent=1) + "\n", encoding="utf-8")
    failed = {step for row in results["rows"] for step in row.get("errors", {})}
    return 0 if failed.issubset(PEERS) else 1


if __name__ == "__main__":
    raise SystemExit(main())
