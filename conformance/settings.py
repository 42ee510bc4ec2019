"""What a pytest run was asked to do."""

import hashlib
import json
import platform
import shlex
import zlib
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import pytest

from ..executors.protocol import Description
from ..reference.dtypes import DTYPES
from ..reports.model import Run
from .operators import SUBJECTS
from .options import DEFAULT_TIMEOUT, chosen, pairs
from .plan import EFFORTS, Plan


class Settings:
    def __init__(self, config: pytest.Config) -> None:
        option = self.option = config.option
        self.executor: str = option.executor or "wgpu"
        self.executor_options = pairs(option.executor_option)
        self.ops = chosen("--op", option.op, SUBJECTS)
        self.dtypes = chosen("--dtype", option.dtype, DTYPES)
        self.report: Path = option.report
        if option.time_budget and option.effort != "deep":
            raise ValueError("--time-budget goes with --effort deep")
        seed = str(getattr(option, "hypothesis_seed", None) or 0)
        self.seed = int(seed) if seed.isdecimal() else zlib.crc32(seed.encode())
        self._picked = [arg for arg in config.args if "::" in arg or arg.endswith(".py")]
        self._started = datetime.now(UTC).isoformat(timespec="seconds")

    @cached_property
    def plans(self) -> dict[str, Plan]:
        effort = EFFORTS[self.option.effort]
        return {op: Plan(SUBJECTS[op], effort, self.dtypes) for op in self.ops}

    @property
    def picks_tests(self) -> bool:
        """Whether pytest's own options leave out tests."""
        option = self.option
        lf = getattr(option, "lf", False)
        return bool(self._picked or option.keyword or option.markexpr or option.deselect or lf)

    def run(self, executor: Description) -> Run:
        option = self.option
        picked = [Path(arg).name for arg in self._picked]
        selection = [
            self.ops,
            self.dtypes,
            option.keyword,
            option.markexpr,
            option.deselect,
            picked,
        ]
        return Run(
            executor=self.executor,
            options=self.executor_options,
            name=executor.name,
            version=executor.version,
            device=executor.device,
            standalone=executor.standalone,
            seed=self.seed,
            effort=option.effort,
            pedantic=option.pedantic,
            case_timeout=option.case_timeout,
            command=self._command(),
            selection=hashlib.sha256(json.dumps(selection).encode()).hexdigest()[:16],
            shard=option.shard,
            filtered=bool(option.op or option.dtype or self.picks_tests),
            started=self._started,
            versions=_versions(),
        )

    def _command(self) -> str:
        option = self.option
        values = {
            "--executor": [self.executor],
            "--executor-option": option.executor_option,
            "--op": option.op,
            "--dtype": option.dtype,
            "--effort": [option.effort] * (option.effort != "default"),
            "--time-budget": [option.time_budget],
            "--case-timeout": [option.case_timeout] * (option.case_timeout != DEFAULT_TIMEOUT),
            "--known": [option.known],
            "-k": [option.keyword],
            "--hypothesis-seed": [str(self.seed)],
        }
        words = [w for flag, all_ in values.items() for v in all_ if v for w in (flag, str(v))]
        flags = ["--pedantic"] * option.pedantic + ["--in-process"] * option.in_process
        return shlex.join(["opconform", "run", *words, *flags])


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("opconform", "onnx", "numpy", "hypothesis")}
    return libraries | {"python": platform.python_version()}
