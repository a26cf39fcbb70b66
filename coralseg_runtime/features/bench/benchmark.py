"""Times coralseg, and the baselines if asked, in alternating blocks on the same frames."""

from __future__ import annotations

import json
import platform
import subprocess
from typing import Any

import cv2
import numpy as np
from tqdm import tqdm

from ... import errors
from ...core.segmenter import Segmenter, description_of
from ...engine.runtime import runtime_for, usable_cores, version_of
from ...imaging import kernel
from ...model.loading import DEFAULT_MODEL
from ...system.child import Child

BASELINES = ("pycoral", "opencv")


def benchmark(
    options: dict[str, Any],
    source: str | None,
    size_wh: tuple[int, int],
    frames: int,
    blocks: int,
    compare: bool,
) -> dict[str, Any]:
    """`options` are the Segmenter's. `frames` are timed for each contender, over all its blocks."""
    with Segmenter(**options) as segmenter:
        device = segmenter.device
        if compare and description_of(segmenter).gives_instances:
            raise errors.UsageError(
                "--compare has baselines only for semantic models. Leave it out."
            )
    if options["device"] == "auto":  # no block may fall back unseen
        options = {**options, "device": device}
    names = ("coralseg", *(BASELINES if compare else ()))
    counts = [len(part) for part in np.array_split(range(frames), min(blocks, frames))]
    measured: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for count, name in tqdm(
        [(c, n) for c in counts for n in names], unit=" blocks", leave=False, disable=None
    ):
        measured[name].append(
            _run_block(name=name, options=options, source=source, size_wh=size_wh, count=count)
        )
    results = {name: _summary(parts) for name, parts in measured.items()}
    return {
        "model": options["model"] or DEFAULT_MODEL,
        "device": device,
        "size_wh": size_wh,
        "frames": frames,
        **describe_machine(device),
        "results": results,
        "speedup": {
            name: results[name]["p50_ms"] / results["coralseg"]["p50_ms"] for name in names[1:]
        },
    }


def describe_machine(device: str) -> dict[str, Any]:
    runtime = runtime_for(device)
    return {
        "kernel": kernel.name(),
        "machine": {
            "architecture": platform.machine(),
            "cores": usable_cores(),
            "python": platform.python_version(),
            "runtime": f"{runtime} {version_of(runtime)}",
            "numpy": np.__version__,
            "opencv": cv2.__version__,
        },
    }


def _run_block(**request: Any) -> dict[str, Any]:
    child = Child.of_module(f"{__package__}.block", json.dumps(request), stdout=subprocess.PIPE)
    assert child.process.stdout
    try:
        with child.process.stdout as pipe:
            text = pipe.read()
    finally:
        child.stop(grace_s=1.0)
    if not text:
        raise errors.DeviceError(
            f"The {request['name']} block crashed ({child.how_it_ended()}). Run `coralseg doctor`."
        )
    answer = json.loads(text.splitlines()[-1])
    if "error" in answer:
        raise getattr(errors, answer["kind"], errors.DeviceError)(answer["error"])
    return answer


def _summary(blocks: list[dict[str, Any]]) -> dict[str, Any]:
    laps = [lap for block in blocks for lap in block["laps"]]
    totals = [sum(lap.values()) for lap in laps]
    return {
        "stages_ms": {stage: float(np.median([lap[stage] for lap in laps])) for stage in laps[0]},
        "p50_ms": float(np.percentile(totals, 50)),
        "p99_ms": float(np.percentile(totals, 99)),
        "fps": 1000 * len(totals) / sum(totals),
        "cpu_ms_per_frame": 1000 * sum(block["cpu_s"] for block in blocks) / len(laps),
        "peak_memory_mb": max(block["peak_mb"] for block in blocks),
    }
