"""Turn the results of kernel_speed.py into the tables and the chart of docs/kernel-speed.md."""

import argparse
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
Ratios = dict[str, float]
# The workloads are summed up by family. A view moves nothing, so it is left out.
FAMILIES = {
    "ScatterND and Trilu": ["ScatterND", "Trilu"],
    "Other indexing": ["Gather", "GatherND", "GatherElements", "ScatterElements", "TensorScatter"],
}
MOVEMENT, VIEWS = "Data movement", "views"
RANKED = [*FAMILIES, MOVEMENT]
PEERS = {
    "onnxruntime_ms": "onnxruntime WebGPU",
    "torch_ms": "eager PyTorch",
    "faster_torch_ms": "the faster PyTorch",
}
LARGE_BYTES = 32 << 20


def ratios(rows: Iterable[Row], top: str, bottom: str = "gpu_ms") -> Ratios:
    """By case, where both times were measured."""
    both = (row for row in rows if top in row and bottom in row)
    return {row["case"]: row[top] / row[bottom] for row in both}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def spread(what: str, values: Ratios) -> list[str]:
    if not values:
        return [what, "not measured", "", ""]
    ranked = sorted(values, key=lambda case: values[case])
    ends = (f"{values[case]:,.2f}x ({case})" for case in (ranked[0], ranked[-1]))
    return [what, f"{geometric_mean(values.values()):,.2f}x", *ends]


def summary(groups: dict[str, list[Row]]) -> str:
    rows = []
    for name in RANKED:
        for key, peer in PEERS.items():
            rows.append(spread(f"{name}, GPU time against {peer}", ratios(groups[name], key)))
        loops = ratios(groups[name], "torch_loop_ms", "loop_ms")
        rows.append(spread(f"{name}, in a loop against eager PyTorch", loops))
        whole_calls = ratios(groups[name], "onnxruntime_numpy_ms", "numpy_ms")
        rows.append(spread(f"{name}, NumPy to NumPy against onnxruntime WebGPU", whole_calls))
    return table(["speed-up", "geometric mean", "least", "most"], rows)


def times(row: Row, *keys: str, scale: float = 1e3, digits: int = 1) -> list[str]:
    return [f"{row[key] * scale:,.{digits}f}" if key in row else "n/a" for key in keys]


def workloads(rows: list[Row]) -> str:
    head = ["workload", "operator", "variant", "ours µs", "of copy", "browser µs", "eager µs"]
    head += ["compiled µs", "onnxruntime µs", "NumPy: ours ms", "NumPy: onnxruntime ms"]
    lines = (
        [
            *(row[key] for key in ("case", "op", "variant")),
            *times(row, "gpu_ms"),
            f"{row['copy_share']:.0%}",
            *times(row, "browser_ms", "torch_ms", "compiled_ms", "onnxruntime_ms"),
            *times(row, "numpy_ms", "onnxruntime_numpy_ms", scale=1),
        ]
        for row in rows
    )
    return table(head, lines)


def untuned(rows: list[Row], sums: list[Row]) -> str:
    rows = [row | {"case": f"{row['op']} {row['case']}"} for row in rows]
    moving = [row for row in rows if row["least_bytes"]]
    reducing, others = ([row for row in moving if row["reduces"] == each] for each in (True, False))
    large, large_others = (
        [row for row in each if row["least_bytes"] >= LARGE_BYTES] for each in (moving, others)
    )
    lines = {
        "GPU time against eager PyTorch": ratios(moving, "torch_ms"),
        "The same, large calls": ratios(large, "torch_ms"),
        "Reductions, against the faster PyTorch": ratios(reducing, "faster_torch_ms"),
        "Calls that only move values, against the faster PyTorch": ratios(
            others, "faster_torch_ms"
        ),
        "The same, large calls that only move values": ratios(large_others, "faster_torch_ms"),
        "In a loop against eager PyTorch, views too": ratios(rows, "torch_loop_ms", "loop_ms"),
        "Deterministic sums against PyTorch's": ratios(
            sums, "torch_deterministic_ms", "deterministic_ms"
        ),
        "Deterministic sums against our usual ones": ratios(sums, "gpu_ms", "deterministic_ms"),
    }
    cells = (spread(f"{what} ({len(values)})", values) for what, values in lines.items())
    return table(["speed-up (calls)", "geometric mean", "least", "most"], cells)


def against_yardsticks(rows: list[Row]) -> str:
    lines = (
        [
            row["case"],
            row["variant"],
            *times(row, "gpu_ms", "browser_ms", "yardstick_ms"),
            f"{row['gpu_ms'] / row['yardstick_ms']:.1f}x",
        ]
        for row in rows
    )
    return table(["case", "variant", "ours µs", "browser µs", "yardstick µs", "ratio"], lines)


def tiny_calls(rows: list[Row]) -> str:
    lines = ([row["case"], *times(row, "numpy_ms", "by_hand_ms", digits=0)] for row in rows)
    return table(["call", "ours µs", "by hand µs"], lines)


def draw(rows: list[Row], title: str, path: Path) -> None:
    """One panel for each peer, with a bar from 1x to each workload's speed-up."""
    import matplotlib as mpl
    from matplotlib.figure import Figure

    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "opconform", "font.size": 9})
    figure = Figure(figsize=(11, 0.25 * len(rows) + 1), layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, len(PEERS), sharey=True)
    for panel, (key, peer) in zip(panels, PEERS.items(), strict=True):
        speedups = ratios(rows, key)
        for place, row in enumerate(rows):
            speedup = speedups.get(row["case"], 1)
            panel.barh(place, speedup - 1, left=1, color="#2a6fb0" if speedup > 1 else "#c8552b")
            label = f"{speedup:,.{2 if speedup < 10 else 0}f}x" if key in row else "n/a"
            panel.annotate(label, (max(speedup, 1), place), (3, -3), textcoords="offset points")
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=f"against {peer}", xscale="log", xticks=[])
        panel.set_xlim(right=max(speedups.values(), default=2) ** 1.15)
        panel.minorticks_off()
        panel.spines[:].set_visible(False)
        panel.tick_params(left=False)
    panels[0].set_yticks(range(len(rows)), [f"{row['op']}: {row['case']}" for row in rows])
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def family(row: Row) -> str:
    if not row["least_bytes"]:
        return VIEWS
    return next((name for name, ops in FAMILIES.items() if row["op"] in ops), MOVEMENT)


def grouped(rows: list[Row]) -> dict[str, list[Row]]:
    groups = {name: [] for name in (*RANKED, VIEWS, "cliff", "untuned", "sums", "tiny")}
    for row in rows:
        if failed := row.get("errors", {}).get("ours"):
            raise SystemExit(f"{row['case']} was not timed: {failed}")
        if "torch_ms" in row:  # a call that does not compile has only that
            row["faster_torch_ms"] = min(row["torch_ms"], row.get("compiled_ms", row["torch_ms"]))
        groups[family(row) if row["group"] == "workload" else row["group"]].append(row)
    return groups


def tables(groups: dict[str, list[Row]]) -> list[str]:
    return [
        summary(groups),
        *(workloads(groups[name]) for name in RANKED),
        untuned(groups["untuned"], groups["sums"]),
        against_yardsticks(groups["cliff"]),
        tiny_calls(groups["tiny"]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--chart", type=Path, help="draw the chart into this file")
    args = parser.parse_args()
    results = json.loads(args.results.read_text(encoding="utf-8"))
    groups = grouped(results["rows"])
    print(*tables(groups), sep="\n\n")
    if args.chart:
        title = f"Speed-up in GPU time, {results['device']} (logarithmic bars)"
        draw([row for name in RANKED for row in groups[name]], title, args.chart)


if __name__ == "__main__":
    main()
