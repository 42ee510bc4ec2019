"""Turn the results of kernel_speed.py into the tables and the chart of docs/kernel-speed.md."""

import argparse
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Row = dict[str, Any]
Ratios = dict[str, float]
CORE = ("ScatterND", "Trilu")  # their workloads have targets of their own
PEERS = {"onnxruntime_ms": "onnxruntime WebGPU", "torch_ms": "PyTorch CUDA"}


def ratios(rows: Iterable[Row], top: str, bottom: str = "gpu_ms") -> Ratios:
    """By case, where both times were measured."""
    both = (row for row in rows if top in row and bottom in row)
    return {row["case"]: row[top] / row[bottom] for row in both}


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def target(
    what: str, values: Ratios, pick: Callable, bound: float, ceiling: bool = False, form: str = "x"
) -> list[str]:
    """A row that holds the mean of the values, or the worst one, against a bound."""
    show = (lambda x: f"{x:.0%}") if form == "%" else (lambda x: f"{round(x, 2):g}x")
    wanted = f"{'≤' if ceiling else '≥'} {show(bound)}"
    if not values:
        return [what, wanted, "not measured", "no"]
    value = pick(values.values())
    misses = [case for case, x in values.items() if (x > bound if ceiling else x < bound)]
    if pick is geometric_mean:
        met = "yes" if (value <= bound if ceiling else value >= bound) else "**no**"
        return [f"{what}, mean", wanted, show(value), met]
    met = f"**no**: {', '.join(misses)}" if misses else "yes"
    return [f"{what}, worst", wanted, f"{show(value)} ({pick(values, key=values.get)})", met]


def targets(groups: dict[str, list[Row]]) -> str:
    core, others, mean = groups["core"], groups["others"], geometric_mean
    moving = {row["case"]: row["copy_share"] for row in core if row["moves_only"]}
    numpy = ratios(core, "onnxruntime_numpy_ms", "numpy_ms")
    cliffs, untuned = (ratios(groups[g], "gpu_ms", "yardstick_ms") for g in ("cliff", "untuned"))
    tiny = ratios(groups["tiny"], "numpy_ms", "by_hand_ms")
    ort, torch = (ratios(core, peer) for peer in PEERS)
    others_ort, others_torch = (ratios(others, peer) for peer in PEERS)
    rows = [
        target("GPU speed against onnxruntime WebGPU", ort, mean, 10),
        target("GPU speed against onnxruntime WebGPU", ort, min, 1),
        target("GPU speed against PyTorch CUDA", torch, mean, 2),
        target("GPU speed against PyTorch CUDA", torch, min, 0.9),
        target("Share of copy bandwidth on Trilu and `none`", moving, min, 0.85, form="%"),
        target("Time with browsers' features only", ratios(core, "browser_ms"), mean, 1.5, True),
        target("NumPy to NumPy against onnxruntime WebGPU", numpy, mean, 2),
        target("Time of a cliff against its yardstick", cliffs, max, 5, True),
        target("Time of an untuned case against its yardstick", untuned, max, 5, True),
        target("Time of a tiny call against hand-written wgpu", tiny, max, 1.5, True),
        target("Other operators against onnxruntime WebGPU", others_ort, mean, 2),
        target("Other operators against PyTorch CUDA", others_torch, mean, 1),
        target("Other operators against PyTorch CUDA", others_torch, min, 1),
    ]
    return table(["what", "target", "measured", "met"], rows)


def times(row: Row, *keys: str, scale: float = 1e3, digits: int = 1) -> list[str]:
    return [f"{row[key] * scale:,.{digits}f}" if key in row else "n/a" for key in keys]


def workloads(rows: list[Row]) -> str:
    head = ["workload", "operator", "variant", "ours µs", "of copy", "browser µs", "PyTorch µs"]
    head += ["onnxruntime µs", "NumPy: ours ms", "NumPy: onnxruntime ms"]
    lines = (
        [
            *(row[key] for key in ("case", "op", "variant")),
            *times(row, "gpu_ms"),
            f"{row['copy_share']:.0%}",
            *times(row, "browser_ms", "torch_ms", "onnxruntime_ms"),
            *times(row, "numpy_ms", "onnxruntime_numpy_ms", scale=1),
        ]
        for row in rows
    )
    return table(head, lines)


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
    figure = Figure(figsize=(9, 0.25 * len(rows) + 1), layout="constrained")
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


def grouped(rows: list[Row]) -> dict[str, list[Row]]:
    groups = {name: [] for name in ("core", "others", "cliff", "untuned", "tiny")}
    for row in rows:
        if failed := row.get("errors", {}).get("ours"):
            raise SystemExit(f"{row['case']} was not timed: {failed}")
        name = row["group"]
        groups[name if name in groups else "core" if row["op"] in CORE else "others"].append(row)
    return groups


def tables(groups: dict[str, list[Row]]) -> list[str]:
    return [
        targets(groups),
        *(workloads(groups[name]) for name in ("core", "others")),
        *(against_yardsticks(groups[name]) for name in ("cliff", "untuned")),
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
        draw(groups["core"] + groups["others"], title, args.chart)


if __name__ == "__main__":
    main()
