"""Chooses between tflite_runtime and its successor LiteRT, and makes interpreters with either."""

from __future__ import annotations

import importlib
import importlib.util
import os
import re
from typing import Any, Sequence

from ..errors import ModelError, SetupError

LITERT, TFLITE_RUNTIME = "ai_edge_litert", "tflite_runtime"


def runtime_for(device: str) -> str:
    """libedgetpu is proven with tflite_runtime, while LiteRT has the faster CPU kernels."""
    for name in (LITERT, TFLITE_RUNTIME) if device == "cpu" else (TFLITE_RUNTIME, LITERT):
        if importlib.util.find_spec(name):
            return name
    raise SetupError(
        "No TFLite runtime is installed. Run `pip install ai-edge-litert`, "
        "or on Python 3.9 or older `pip install tflite-runtime`."
    )


def version_of(runtime: str) -> str:
    return getattr(importlib.import_module(runtime), "__version__", "(version unknown)")


def release_of(version: str) -> tuple[int, ...]:
    """(2, 14) for "2.14.0.post1"."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def check_numpy(runtime: str) -> None:
    """Such a runtime imports, and fails with pages of tracebacks only when it is used."""
    numpy, version = version_of("numpy"), version_of(runtime)
    if runtime == TFLITE_RUNTIME and release_of(numpy) >= (2,) and release_of(version) < (2, 18):
        raise SetupError(f"numpy {numpy} breaks {runtime} {version}. Run: pip install 'numpy<2'")


def import_runtime(runtime: str) -> Any:
    try:
        check_numpy(runtime)
        return importlib.import_module(f"{runtime}.interpreter")
    except (ImportError, AttributeError, OSError) as error:
        raise SetupError(f"{runtime} does not import: {error}. Run `coralseg doctor`.") from None


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def make_interpreter(
    runtime: str,
    content: bytes,
    threads: int | None,
    delegates: Sequence[Any] = (),
    xnnpack: bool = True,
) -> Any:
    module = import_runtime(runtime)
    options = {"num_threads": threads, "experimental_delegates": list(delegates)}
    if not xnnpack and hasattr(module, "OpResolverType"):  # 2.5 has neither this nor XNNPACK
        options["experimental_op_resolver_type"] = (
            module.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        )
    interpreter = module.Interpreter(model_content=content, **options)
    interpreter.allocate_tensors()
    return interpreter


def refusal(name: str, runtime: str, error: object) -> ModelError:
    """What to tell the user when the runtime will not take a model."""
    custom = re.search(r"unresolved custom op: ([\w-]+?)(?=\.|Node|\s|$)", str(error))
    if custom:
        return ModelError(
            f"{name} needs the custom op {custom[1]}, which {runtime} {version_of(runtime)} "
            "cannot load. Use a version of the model without it."
        )
    remedy = (
        "The file is damaged, or needs a newer runtime: convert it again with builtin ops only."
    )
    if runtime == LITERT and re.search("zero.?point", str(error), re.IGNORECASE):
        remedy = (
            "LiteRT refuses its zero points, but tflite-runtime may run it: on Python 3.9 or "
            "older, install that in LiteRT's place. Or convert it again, with symmetric weights."
        )
    elif runtime == TFLITE_RUNTIME:
        remedy = (
            "The file is damaged, or needs a newer runtime: try ai-edge-litert, on Python 3.10 or "
            "newer, or convert it again with older, builtin ops only."
        )
    reason = " ".join(str(error).split())[:300]
    return ModelError(f"{runtime} {version_of(runtime)} cannot run {name}: {reason} {remedy}")
