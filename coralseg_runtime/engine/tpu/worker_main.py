"""The TPU's own process. libedgetpu aborts, hangs and segfaults, and here that harms nobody.

It answers JSON requests in order, on a socket. Models and tensors come through shared memory.
"""

from __future__ import annotations

import array
import json
import mmap
import os
import socket
import sys
from typing import Any

from ...errors import DeviceError
from ..runtime import make_interpreter
from .diagnosis import OpenFailedError, RefusedError
from .libedgetpu import Library
from .opening import open_tpu

END_OF_OPEN = "coralseg: the open has failed"


class _Loaded:
    def __init__(self, interpreter: Any, memory: mmap.mmap, request: dict[str, Any]) -> None:
        import numpy as np  # not while the process only looks for a TPU

        self._interpreter = interpreter
        self._places = [
            [
                (index, np.ndarray(shape, dtype, memory, offset))
                for index, shape, dtype, offset in place
            ]
            for place in request["places"]
        ]

    def invoke(self, place: int) -> None:
        picture, *outputs = self._places[place]
        self._interpreter.set_tensor(*picture)
        self._interpreter.invoke()
        for index, view in outputs:
            view.reshape(-1)[:] = self._interpreter.tensor(index)().reshape(-1)


class _Server:
    def __init__(self, runtime: str, connection: socket.socket) -> None:
        self._runtime, self._connection = runtime, connection
        self.models: dict[int, _Loaded] = {}

    def answer(self, request: dict[str, Any], descriptor: int | None) -> dict[str, Any]:
        action = request["action"]
        if action == "invoke":
            self.models[request["model"]].invoke(request["place"])
        elif action == "look":
            self._library = Library(request["library"])
            return {"version": self._library.version(), "listed": self._library.devices()}
        elif action == "open":
            self._open = open_tpu(
                self._library,
                self._runtime,
                request["wanted"],
                request["ours"],
                request["last"],
                lambda tpu: self.send(request, {"opening": tpu}),
            )
            return {"tpu": self._open.tpu}
        elif action == "load" and descriptor is not None:
            with open(descriptor, "r+b") as file:
                memory = mmap.mmap(file.fileno(), 0)
            self.models[request["id"]] = _Loaded(
                self._interpreter(memory[request["model_at"] :], request["threads"]),
                memory,
                request,
            )
        elif action == "unload":
            self.models.pop(request["model"], None)
        return {}

    def send(self, request: dict[str, Any], reply: dict[str, Any]) -> None:
        self._connection.send(json.dumps({**reply, "id": request["id"]}).encode())

    def _interpreter(self, content: bytes, threads: int) -> Any:
        delegates = [self._open.delegate]
        try:
            return make_interpreter(self._runtime, content, threads, delegates)
        except RuntimeError as error:
            if "xnn" not in str(error).lower():
                raise
            return make_interpreter(self._runtime, content, threads, delegates, xnnpack=False)


def main(descriptor: str, runtime: str) -> None:
    import resource  # the parent imports this file too, also where there is no such module

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # an abort must not fill a board's disk
    connection = socket.socket(fileno=int(descriptor))
    server = _Server(runtime, connection)
    while True:
        message, ancillary, _, _ = connection.recvmsg(65_536, socket.CMSG_SPACE(4))
        if not message:
            break
        request = json.loads(message)
        try:
            reply = server.answer(
                request, array.array("i", ancillary[0][2])[0] if ancillary else None
            )
        except (DeviceError, RuntimeError, ValueError, KeyError) as error:
            kind = type(error) if isinstance(error, DeviceError) else RefusedError
            reply = {"error": str(error).strip(), "kind": kind.__name__}
            if kind is OpenFailedError:  # so the parent knows when it has read libedgetpu's reason
                print(END_OF_OPEN, file=sys.stderr, flush=True)
        server.send(request, reply)
    server.models.clear()  # interpreters must go before their delegate
    del server
    os._exit(0)
