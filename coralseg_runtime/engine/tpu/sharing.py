"""The TPUs that this process has open. A TPU has one process, which all its Segmenters share."""

from __future__ import annotations

import os
import threading

from .diagnosis import StuckError
from .worker import Worker


class _OpenWorkers:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._workers: list[Worker] = []
        self._stuck: set[str] = set()  # paths of TPUs whose open has hung
        self._lock = threading.RLock()
        # Opens take turns: two names may mean one TPU, and an open renumbers libedgetpu's sticks.
        self.opening = threading.Lock()

    def share(self, wanted: str, user: object, ended: threading.Event) -> Worker | None:
        """One with such a TPU that `user` does not have yet. `ended` is set when it dies."""
        with self._lock:
            for worker in self._alive():
                if worker.tpu and worker.tpu.answers_to(wanted) and user not in worker.users:
                    worker.users[user] = ended
                    return worker
        return None

    def open(self, worker: Worker, wanted: str, user: object, ended: threading.Event) -> None:
        with self._lock:
            ours = [other.tpu.path for other in self._alive() if other.tpu]
        try:
            worker.open(wanted, ours, list(self._stuck))
        except StuckError:
            assert worker.opening
            self._stuck.add(worker.opening.path)
            raise
        listed = {tpu.path: tpu for tpu in worker.listed}
        with self._lock:
            for other in self._workers:  # a stick that has come or gone moves the others' numbers
                other.tpu = other.tpu and listed.get(other.tpu.path, other.tpu)
            worker.users[user] = ended
            self._workers.append(worker)

    def release(self, worker: Worker, user: object, ended: threading.Event) -> None:
        with self._lock:
            if worker.users.get(user) is ended:
                del worker.users[user]
            if not worker.users:
                worker.close()

    def _alive(self) -> list[Worker]:
        for worker in [worker for worker in self._workers if worker.failure]:
            worker.close()  # its lock is free only once the process has gone
            self._workers.remove(worker)
        return self._workers


open_workers = _OpenWorkers()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=open_workers.forget)
