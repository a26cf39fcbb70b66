"""`coralseg bench`: speed and memory on this machine, with this model."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Iterator

from ...core.command import run
from ...core.command.parser import Parser, add_model_flags, segmenter_options
from ...errors import UsageError
from ...system.console import OPENCV_SPINS, print_table
from ...system.values import number, size
from .benchmark import benchmark
from .run_meter import USUAL_S, RunMeter

_TITLES = {"coralseg": "coralseg", "pycoral": "pycoral recipe", "opencv": "OpenCV loop"}
_FIGURES = {
    "p50_ms": "latency p50 (ms)",
    "p99_ms": "latency p99 (ms)",
    "fps": "frames per second",
    "cpu_ms_per_frame": "CPU per frame (ms)",
    "peak_memory_mb": "peak memory (MB)",
}
_RUN_FIGURES = {
    "fps": "results per second",
    "age_p50_ms": "age p50 (ms)",
    "age_p99_ms": "age p99 (ms)",
    "peak_memory_mb": "peak memory (MB)",
    "cpu_percent": "CPU (% of one core)",
    "cpu_ms_per_frame": "CPU per result (ms)",
}


def main(argv: list[str]) -> int:
    if any(word.partition("=")[0] == "--camera" for word in argv):
        _bench_run(argv)
    else:
        for variable in OPENCV_SPINS:  # each contender stands for a program with OpenCV's defaults
            os.environ.pop(variable, None)
        _bench_calls(argv)
    return 0


def _bench_run(argv: list[str]) -> None:
    parser = Parser(
        "bench",
        "Measure a whole run from a camera. Every other flag is as for `coralseg run`, "
        "outputs included.",
    )
    add = parser.add_argument
    add(
        "--frames",
        type=number(int, 1, 1e6),
        metavar="N",
        help=f"results to measure (default: those of {USUAL_S:g} s)",
    )
    add("--json", action="store_true", help="print JSON")
    arguments, run_flags = parser.parse_known_args(argv)
    for flag in ("--compare", "--blocks", "--input"):
        if any(word.partition("=")[0] == flag for word in run_flags):
            raise UsageError(f"--camera measures a whole run. Leave out {flag} or --camera.")
    meter = RunMeter(arguments.frames)
    with _stdout_discarded():
        run.main(run_flags, probe=meter)
    report = meter.report()
    if arguments.json:
        print(json.dumps(report, indent=2))
        return
    _print_heading("A run", report)
    rows = [(title, report[key]) for key, title in _RUN_FIGURES.items()]
    rows += [(f"  {name}", ms) for name, ms in report["cpu_ms_by_process"].items() if ms]
    print_table([(title, f"{value:.1f}") for title, value in rows])


@contextlib.contextmanager
def _stdout_discarded() -> Iterator[None]:
    """The lines of `--jsonl -` are made, as they cost time, but stdout is for the report."""
    with open(os.dup(1), "wb") as kept, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 1)


def _bench_calls(argv: list[str]) -> None:
    parser = Parser(
        "bench", "Time one frame at a time, from pixels to a frame-size mask and overlay."
    )
    add_model_flags(parser)
    add = parser.add_argument
    add("--camera", metavar="SOURCE", help="measure a whole run instead, with the flags of `run`")
    add("--input", metavar="FILE|FOLDER|GLOB", help="pictures or a video (default: the demo scene)")
    add(
        "--size",
        type=size,
        default=(1280, 720),
        metavar="WxH",
        help="frames are resized to this (default: 1280x720)",
    )
    add(
        "--frames",
        type=number(int, 1, 1e6),
        default=90,
        metavar="N",
        help="frames to time (default: 90)",
    )
    add(
        "--blocks",
        type=number(int, 1, 1000),
        default=3,
        metavar="N",
        help="blocks to spread them over (default: 3)",
    )
    add("--compare", action="store_true", help="also time pycoral's recipe and a plain OpenCV loop")
    add("--json", action="store_true", help="print JSON")
    arguments = parser.parse(argv)
    options = segmenter_options(arguments)
    if arguments.compare and options.setdefault("fit", "stretch") != "stretch":
        raise UsageError("The baselines stretch the frame. Leave out --fit or --compare.")
    report = benchmark(
        options,
        arguments.input,
        arguments.size,
        arguments.frames,
        arguments.blocks,
        arguments.compare,
    )
    if arguments.json:
        print(json.dumps(report, indent=2))
    else:
        _print(report)


def _print(report: dict[str, Any]) -> None:
    _print_heading(report["model"], report)
    results = report["results"].values()
    rows = [["", *(_TITLES[name] for name in report["results"])]]
    for stage in report["results"]["coralseg"]["stages_ms"]:
        rows.append(
            [
                f"{stage} (ms)",
                *(
                    f"{r['stages_ms'][stage]:.2f}" if stage in r["stages_ms"] else "-"
                    for r in results
                ),
            ]
        )
    rows += [
        [title, *(f"{result[key]:.1f}" for result in results)] for key, title in _FIGURES.items()
    ]
    if report["speedup"]:
        rows.append(
            [
                "coralseg is faster by",
                "",
                *(f"{ratio:.1f}x" for ratio in report["speedup"].values()),
            ]
        )
    print_table(rows)


def _print_heading(subject: str, report: dict[str, Any]) -> None:
    print(subject, "on the {device}: {frames} frames of {size_wh[0]}x{size_wh[1]}".format(**report))
    print(
        "{architecture}, {cores} cores, Python {python}, {runtime}, numpy {numpy}, "
        "OpenCV {opencv}, {0} kernel\n".format(report["kernel"], **report["machine"])
    )
