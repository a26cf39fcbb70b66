"""Doctor's checks of the TPUs. A free one is given a frame, and a held one is not opened."""

from __future__ import annotations

from contextlib import closing
from typing import Iterator

import numpy as np

from ...engine.tpu import sysfs
from ...engine.tpu.diagnosis import NoneFreeError
from ...engine.tpu.libedgetpu import Tpu
from ...engine.tpu.ownership import other_holder
from ...engine.tpu.program import Program
from ...engine.tpu.runner import TpuRunner
from ...engine.tpu.worker import Worker
from ...errors import CoralSegError
from ...model.loading import load_model
from ...model.plan import plans_for
from ...system.locks import lock_holder
from .check import FAIL, OK, WARN, Check, permission

_THROTTLES_AT_C = 85.0
_TRIAL_MODEL = "deeplabv3_mnv2_dm05_pascal_quant_edgetpu.tflite"  # it ships in the package
_INVOKE_TIMEOUT_S = 2.0
_LAST_RESORT = "Remove this libedgetpu, and get Google's with `coralseg doctor --fetch-libedgetpu`."


def check_tpus(listed: list[Tpu], may_try: bool) -> Iterator[Check]:
    """`listed` are the TPUs that libedgetpu sees. `may_try` if the software has passed."""
    obstacles = sysfs.hidden_from(listed)
    tpus = listed or [tpu for tpu in sysfs.kernel_devices() if not sysfs.missing_node(tpu)]
    # A container may be given only some of a machine's TPUs, on purpose.
    yield from (Check("tpu", WARN if tpus else FAIL, *obstacle) for obstacle in obstacles)
    if not tpus and not obstacles:
        fix = "Plug one in. Until then, models run on the CPU."
        yield Check("tpu", WARN, "no Edge TPU found", fix)
    for tpu in tpus:
        checks = list(_tpu(tpu))
        yield from checks
        is_barred = any(c.name in ("in use", "permission") and c.status != OK for c in checks)
        if may_try and not is_barred:
            yield _trial(tpu)


def _trial(tpu: Tpu) -> Check:
    """As a run does it, in a child and under the TPU's lock, but with no second attempt."""
    try:
        description = load_model(_TRIAL_MODEL, {}, device="edgetpu").description
        program = Program(plans_for(description, optimize=True)[0], threads=1)
        tensor = description.input.tensor
        with closing(Worker()) as worker:
            worker.open(tpu.name)
            runner = TpuRunner(program, worker, _INVOKE_TIMEOUT_S)
            seconds = runner.run(np.zeros(tensor.shape, tensor.dtype), 0).seconds
    except CoralSegError as error:
        return _failure(tpu, error)
    detail = f"{tpu.name} ran a frame of DeepLab in {1000 * seconds:.0f} ms, sending weights too"
    return Check("trial", OK, detail)


def _failure(tpu: Tpu, error: CoralSegError) -> Check:
    """A message ends with its remedy, which here must not be to run doctor."""
    cause, _, remedy = str(error).replace(", or run `coralseg doctor`", "").rpartition(". ")
    if not cause or "coralseg doctor" in remedy:
        cause, remedy = cause or remedy, _LAST_RESORT
    is_taken = isinstance(error, NoneFreeError) and "in use" in cause  # since it was looked at
    return Check("trial", WARN if is_taken else FAIL, f"{tpu.name}: {cause}", remedy)


def _tpu(tpu: Tpu) -> Iterator[Check]:
    yield Check("tpu", OK, f"{tpu.name} at {tpu.path}")
    node = sysfs.device_node(tpu)
    if node:
        yield permission(node, "plugdev" if tpu.kind == "usb" else "apex")
    holder = lock_holder(tpu.path) or other_holder(tpu)
    if holder:
        yield Check(
            "in use",
            WARN,
            f"{tpu.name} is held by {holder}",
            "Stop it before another program uses this TPU.",
        )
    speed = sysfs.read_sysfs(tpu, "speed")
    if speed.isdigit() and int(speed) < 5000:
        yield Check(
            "usb link",
            WARN,
            f"{tpu.name} is on USB 2 ({speed} Mbit/s), which is much slower",
            "Use a USB 3 port and cable.",
        )
    degrees = sysfs.temperature(tpu)
    if degrees is not None:
        yield _temperature(tpu, degrees)


def _temperature(tpu: Tpu, degrees: float) -> Check:
    if not sysfs.is_possible(degrees):
        detail = f"{tpu.name} reads {degrees:.1f} C, a known sign of a dead or unpowered TPU"
        fix = "Switch the power off and on. If the reading stays, the TPU needs replacing."
        return Check("temperature", FAIL, detail, fix)
    detail = f"{tpu.name} is at {degrees:.0f} C"
    if degrees >= (sysfs.temperature(tpu, "trip_point0_temp") or _THROTTLES_AT_C):
        return Check("temperature", WARN, f"{detail}, and throttled", "Add a heat sink or a fan.")
    return Check("temperature", OK, detail)
