"""What a pytest run was asked to do."""

import hashlib
import json
import platform
import shlex
import zlib
from datetime import UTC, datetime
from importlib.metadata import version
from math import inf
from pathlib import Path
from time import monotonic

import pytest

from ...executors.protocol import Description, Limits
from ...reference.dtypes import DTYPES
from ...reference.glue import GLUE
from ...reference.schema import NEWEST_OPSET
from ...reports.model import GRAPHS, Run
from ..generate.plan import EFFORTS, Plan
from ..graphs.plan import AnyPlan, GraphPlan
from ..operators import SUBJECTS
from ..pieces.survey import Survey
from .options import DEFAULT_TIMEOUT, chosen, pairs


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        option = self.option = config.option
        self.executor: str = option.executor or "wgpu"
        self.executor_options = pairs(option.executor_option)
        self.ops = chosen("--op", option.op, SUBJECTS)
        self.dtypes = chosen("--dtype", option.dtype, DTYPES)
        self.max_opset: int = min(option.max_opset or NEWEST_OPSET, NEWEST_OPSET)
        self.report: Path = option.report
        self.deadline = monotonic() + (option.time_budget or inf)
        seed = str(getattr(option, "hypothesis_seed", None) or 0)
        self.seed = int(seed) if seed.isdecimal() else zlib.crc32(seed.encode())
        self.survey: Survey | None = None
        if option.model:
            self.survey = Survey(option.model, option.data, dict(option.dim), self.seed)
            self.ops = self.survey.present(self.ops)
        elif option.data or option.dim:
            raise ValueError("--data and --dim are options of opconform model MODEL.onnx")
        self._picked = [arg for arg in config.args if "::" in arg or arg.endswith(".py")]
        self._started = datetime.now(UTC).isoformat(timespec="seconds")

    def plans(self, limits: Limits) -> dict[str, Plan]:
        """A plan for each operator that has cases within the filters and the executor's limits."""
        dtypes = tuple(n for n in self.dtypes if limits.dtypes is None or n in limits.dtypes)
        max_opset = min(self.max_opset, limits.max_opset or NEWEST_OPSET)
        plans = {
            op: Plan(SUBJECTS[op], EFFORTS[self.option.effort], dtypes, max_opset)
            for op in self.ops
            if limits.ops is None or op in limits.ops
        }
        return {op: plan for op, plan in plans.items() if plan.dtypes}

    def every_plan(self, executor: Description) -> dict[str, AnyPlan]:
        """Those of the operators, and then that of the graphs if the executor takes them."""
        limits, plans = executor.limits, self.plans(executor.limits)
        if not plans or not executor.graphs:
            return {**plans}
        glue = [op for op in GLUE if limits.ops is None or op in limits.ops]
        like = next(iter(plans.values()))
        held = tuple(name for name in DTYPES if limits.dtypes is None or name in limits.dtypes)
        graphs = GraphPlan(like.effort, (*plans, *glue), like.selected, like.max_opset, held)
        return {**plans, GRAPHS: graphs}

    def beyond_onnx(self) -> list[str]:
        """The operators of which the filters alone leave no case."""
        possible = self.plans(Limits())
        return [op for op in self.ops if op not in possible]

    @property
    def picks_tests(self) -> bool:
        """Whether pytest's own options leave out tests."""
        option = self.option
        lf = getattr(option, "lf", False)
        return bool(self._picked or option.keyword or option.markexpr or option.deselect or lf)

    def run(self, executor: Description) -> Run:
        option = self.option
        picked = [Path(arg).name for arg in self._picked]
        filters = [self.ops, self.dtypes, self.max_opset, *self._model_words()]
        selection = json.dumps([*filters, option.keyword, option.markexpr, option.deselect, picked])
        return Run(
            executor=self.executor,
            options=self.executor_options,
            python=option.executor_python or "",
            name=executor.name,
            version=executor.version,
            device=executor.device,
            standalone=executor.standalone,
            rewrites=executor.rewrites,
            model=str(option.model or ""),
            seed=self.seed,
            effort=option.effort,
            max_opset=min(self.max_opset, executor.limits.max_opset or NEWEST_OPSET),
            pedantic=option.pedantic,
            case_timeout=option.case_timeout,
            command=self._command(),
            selection=hashlib.sha256(selection.encode()).hexdigest()[:16],
            shard=option.shard,
            filtered=bool(option.op or option.dtype or option.max_opset or self.picks_tests),
            picks_tests=self.picks_tests,
            lacking=[] if self.survey else self._lacking(executor.limits),
            started=self._started,
            versions=_versions(executor),
        )

    def _lacking(self, limits: Limits) -> list[str]:
        ops = [op for op in self.ops if limits.ops is not None and op not in limits.ops]
        dtypes = [n for n in self.dtypes if limits.dtypes is not None and n not in limits.dtypes]
        if limits.max_opset and limits.max_opset < self.max_opset:
            return [f"opsets after {limits.max_opset}", *ops, *dtypes]
        return [*ops, *dtypes]

    def _command(self) -> str:
        option = self.option
        single = {
            "--executor-python": option.executor_python,
            "--max-opset": option.max_opset,
            "--effort": option.effort != "default" and option.effort,
            "--time-budget": option.time_budget,
            "--case-timeout": option.case_timeout != DEFAULT_TIMEOUT and option.case_timeout,
            "--known": option.known,
            "-k": option.keyword,
        }
        given = [
            ("--executor", self.executor),
            *(("--executor-option", pair) for pair in option.executor_option),
            *(("--op", op) for op in option.op),
            *(("--dtype", dtype) for dtype in option.dtype),
            *((flag, value) for flag, value in single.items() if value),
            ("--hypothesis-seed", self.seed),
        ]
        switches = {"--pedantic": option.pedantic, "--in-process": option.in_process}
        switches["--graphs"] = option.graphs
        words = [str(word) for pair in given for word in pair]
        command = self._model_words() or ["run"]
        return shlex.join(["opconform", *command, *words, *filter(switches.get, switches)])

    def _model_words(self) -> list[str]:
        option = self.option
        data = ["--data", str(option.data)] if option.data else []
        dims = [word for name, size in option.dim for word in ("--dim", f"{name}={size}")]
        return ["model", str(option.model), *data, *dims] if option.model else []


def _versions(executor: Description) -> dict[str, str]:
    ours = {name: version(name) for name in ("opconform", "onnx", "numpy", "hypothesis")}
    ours["python"] = platform.python_version()
    theirs = {
        f"{name} (executor)" if name in ours else name: number
        for name, number in executor.versions.items()
        if ours.get(name) != number
    }
    return ours | theirs
