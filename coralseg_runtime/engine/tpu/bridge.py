"""Lets any TFLite runtime use any libedgetpu.

The library's delegate passes the runtime a TfLiteRegistration by value. That struct grew in 2.10,
so later runtimes read past its end and crash. The bridge is a delegate that leaves this call out,
and writes the op's functions into the graph's own registration, as Google's C++ API does.
No Python runs during an invoke.
"""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from typing import Any

from ...errors import SetupError
from ..runtime import TFLITE_RUNTIME, import_runtime, release_of, version_of

_REGISTER_CUSTOM_OP = "_ZN7edgetpu16RegisterCustomOpEv"  # edgetpu::RegisterCustomOp()
_ALLOW_DYNAMIC_TENSORS = 1  # without it, the runtime prepares the op before we have resolved it
_Prepare = CFUNCTYPE(c_int, c_void_p, c_void_p)
_Init = CFUNCTYPE(c_void_p, c_void_p, c_void_p, c_size_t)
_DO_NOTHING = CFUNCTYPE(c_int)(lambda: 0)


# Each of these is the start of TFLite's struct, which is the same from 2.5 to LiteRT 2.4.
class _Node(ctypes.Structure):
    _fields_ = (
        ("tensor_lists", c_void_p * 4),
        ("user_data", c_void_p),
        ("builtin_data", c_void_p),
        ("options", c_void_p),
        ("options_size", c_int),
    )


class _Registration(ctypes.Structure):
    _fields_ = (
        ("functions", c_void_p * 4),  # init, free, prepare and invoke
        ("profiling_string", c_void_p),
        ("builtin_code", c_int),
        ("custom_name", c_char_p),
    )


class _Context(ctypes.Structure):
    _fields_ = (
        ("tensor_count", c_size_t),
        ("get_plan", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("unused", c_void_p * 5),
        ("get_node", CFUNCTYPE(c_int, c_void_p, c_int, c_void_p, c_void_p)),
        ("replace_nodes", c_void_p),
    )


class _Delegate(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("prepare", _Prepare),
        ("buffer_functions", c_void_p * 3),
        ("flags", c_int64),
        ("later_fields", c_void_p * 8),  # zeros, for the runtimes that have them
    )


def needs_bridge(runtime: str) -> bool:
    """Up to 2.9 the library's own delegate is safe, and years of use have proven it."""
    return runtime != TFLITE_RUNTIME or release_of(version_of(runtime)) >= (2, 10)


def check_library(runtime: str, library: str) -> None:
    """Raises SetupError if this runtime cannot use the libedgetpu at that path."""
    if needs_bridge(runtime) and not hasattr(ctypes.CDLL(library), _REGISTER_CUSTOM_OP):
        raise SetupError(
            f"{library} does not export edgetpu::RegisterCustomOp, which coralseg needs with "
            f"{runtime} {version_of(runtime)}. Run: coralseg doctor --fetch-libedgetpu"
        )


def load_delegate(runtime: str, library: str, options: dict[str, str]) -> Any:
    """Like the runtime's own `load_delegate`, which opens the TPU, but safe on every runtime."""
    check_library(runtime, library)
    delegate = import_runtime(runtime).load_delegate(library, options)
    return _Bridge(delegate, library) if needs_bridge(runtime) else delegate


class _Bridge:
    def __init__(self, delegate: Any, library: str) -> None:
        self._theirs = delegate  # keeps the TPU open
        register = ctypes.CDLL(library)[_REGISTER_CUSTOM_OP]
        register.restype = POINTER(_Registration)
        prepare = partial(_prepare, delegate._get_native_delegate_pointer(), register().contents)
        self._ours = _Delegate(prepare=_Prepare(prepare), flags=_ALLOW_DYNAMIC_TENSORS)

    def _get_native_delegate_pointer(self) -> int:
        """All that an Interpreter asks of a delegate."""
        return ctypes.addressof(self._ours)


def _prepare(theirs: int, op: _Registration, context_at: int, _ours: int) -> int:
    context = _Context.from_address(context_at)
    replace_nodes = context.replace_nodes
    context.replace_nodes = ctypes.cast(_DO_NOTHING, c_void_p)
    status = _Delegate.from_address(theirs).prepare(context_at, theirs)  # now only attaches the TPU
    context.replace_nodes = replace_nodes

    plan, node, registration = POINTER(c_int)(), POINTER(_Node)(), POINTER(_Registration)()
    context.get_plan(context_at, byref(plan))
    for index in plan[1 : 1 + plan[0]]:  # a count, and then the nodes
        context.get_node(context_at, index, byref(node), byref(registration))
        # A runtime may apply its delegates again, and the op must be set up only once.
        if registration[0].custom_name == b"edgetpu-custom-op" and not node[0].user_data:
            registration[0].functions = op.functions
            init = _Init(op.functions[0])
            node[0].user_data = init(context_at, node[0].options, node[0].options_size)
    return status
