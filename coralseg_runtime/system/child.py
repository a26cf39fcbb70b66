"""Child processes that never outlive this one, even when it is killed."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path
from typing import Any

from .redaction import redact

# Runs first in the child. prctl(PR_SET_PDEATHSIG, SIGKILL) holds across exec.
_PRELUDE = """import sys
sys.path[:] = filter(None, sys.path)  # not the current folder, whose files are the user's
import os
if sys.platform == "linux":
    import ctypes
    ctypes.CDLL(None).prctl(1, ctypes.c_ulong(9))
    if os.getppid() != {parent}: os._exit(1)
"""
# Overwrites the command line, which is this code, with a name for `ps` and `systemctl status`.
_RENAME = """if sys.platform == "linux":
    libc, size = ctypes.CDLL(None), len(open("/proc/self/cmdline", "rb").read())
    libc.prctl(15, {name!r})
    words = ctypes.c_void_p.in_dll(libc, "program_invocation_name")
    ctypes.memmove(words, {name!r}.ljust(size, b"\\0"), size)
"""


class Child:
    """A running process, whose last lines on stderr are kept to explain its end."""

    def __init__(
        self,
        code: str,
        arguments: list[str],
        **options: Any,
    ) -> None:
        self.ended = threading.Event()
        self._parent = os.getpid()
        self._has_spoken = threading.Condition()
        self._lines: deque[str] = deque(maxlen=20)
        self._error: OSError | None = None
        # -S saves start-up time, and a module's child is given this process's sys.path anyway.
        command = [
            sys.executable,
            "-S",
            "-c",
            _PRELUDE.format(parent=os.getpid()) + code,
            *arguments,
        ]
        started = threading.Event()
        # Linux sends the death signal when the *thread* that made a child ends, so one stays.
        threading.Thread(
            target=self._keep,
            args=(command, options, started),
            name="coralseg-child",
            daemon=True,
        ).start()
        started.wait()
        if self._error:
            raise self._error

    @classmethod
    def of_module(
        cls, module: str, *arguments: object, name: str = "coralseg-child", **options: Any
    ) -> Child:
        """Call a module's `main`. Unlike multiprocessing, this never imports the user's script."""
        paths = [*map(str, sys.path), str(Path(__file__).absolute().parents[2])]
        code = f"sys.path[:] = {paths!r}\nfrom {module} import main\nmain(*sys.argv[1:])"
        code = _RENAME.format(name=name.encode()) + code
        return cls(code, [str(argument) for argument in arguments], **options)

    @classmethod
    def of_program(cls, command: list[str], **options: Any) -> Child:
        return cls("os.execvp(sys.argv[1], sys.argv[1:])", command, **options)

    def stop(self, grace_s: float = 0.0) -> None:
        # A fork of this process leaves its parent's children alone.
        if os.getpid() == self._parent and not self.ended.wait(grace_s):
            # Before Python 3.9, this raises if another thread has just reaped the process.
            with contextlib.suppress(ProcessLookupError):
                self.process.kill()
            self.ended.wait(1.0)

    def last_words(self, marker: str = "") -> str:
        """The first kept line with `marker` in it, or else the last line."""
        lines = list(self._lines)
        marked = [line for line in lines if marker and marker in line]
        return (marked[:1] or lines[-1:] or [""])[0]

    def last_lines(self) -> str:
        return "\n".join(list(self._lines))

    def lines_before(self, marker: str) -> list[str]:
        """The kept lines up to one that the process has written, once that has been read."""
        with self._has_spoken:
            self._has_spoken.wait_for(lambda: marker in self._lines, 1.0)
            return list(itertools.takewhile(lambda line: line != marker, self._lines))

    def how_it_ended(self) -> str:
        status = self.process.returncode
        how = f"exit status {status}"
        if status is not None and -status in set(signal.Signals):
            how = signal.Signals(-status).name
            if -status != signal.SIGABRT:  # it had no time to speak, so its last line is old
                return how
        return f"{how}: {self.last_words()}" if self._lines else how

    def _keep(
        self,
        command: list[str],
        options: dict[str, Any],
        started: threading.Event,
    ) -> None:
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **options}
        try:
            # In a session of its own, Ctrl-C reaches only the parent, which then stops in order.
            self.process = subprocess.Popen(
                command, stderr=subprocess.PIPE, start_new_session=True, **options
            )
        except OSError as error:
            self._error = error
            return
        finally:
            started.set()
        assert self.process.stderr
        with self.process.stderr as stderr:
            for line in stderr:
                text = redact(line.decode(errors="replace").strip())
                if text and not text.startswith("INFO:"):
                    with self._has_spoken:
                        self._lines.append(text[:300])
                        self._has_spoken.notify_all()
        self.process.wait()
        self.ended.set()
