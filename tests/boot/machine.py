"""A booted systemd in a container that has no network, and shares no files with this machine."""

import subprocess
from pathlib import Path

from support import wait_for

REBOOT_STATUS = 133
PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# For every command and every service, so that nothing is aimed at an outside host.
LOCAL_SOURCES = (
    "CORALSEG_MODEL_URL=file:///srv/offline/models",
    "CORALSEG_LIBEDGETPU_URL=file:///srv/offline/libedgetpu.so.1",
    "PIP_NO_INDEX=1",
)
NSPAWN = (
    "systemd-nspawn --boot --private-network --register=no --keep-unit --link-journal=no "
    "--resolv-conf=off --console=passive --machine=coralseg-test --directory"
)


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


class Machine:
    def __init__(self, root):
        self.root = root
        self._nspawn = self._init = None

    def add_drop_in(self, name, *lines):
        path = self.path(f"/etc/systemd/system/coralseg@.service.d/{name}.conf")
        path.parent.mkdir(exist_ok=True)
        path.write_text("\n".join(["[Service]", *lines, ""]))

    def boot(self):
        self.path("/etc/hosts").write_text("127.0.0.1 localhost\n")
        self.path("/etc/resolv.conf").write_text("")  # debootstrap copies this machine's
        self.add_drop_in("local-sources", *(f"Environment={pair}" for pair in LOCAL_SOURCES))
        # nspawn keeps its state in /run, and this machine need not run systemd itself.
        script = f'mount -t tmpfs tmpfs /run && exec {NSPAWN} "$0"'
        self._nspawn = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", script, self.root], stdin=subprocess.DEVNULL
        )
        self._init = wait_for(self._find_init, 120)
        states = ("running\n", "degraded\n")
        wait_for(lambda: self.run("systemctl is-system-running", status=None) in states, 300)

    def _find_init(self):
        assert self._nspawn.poll() is None, "systemd-nspawn ended"
        try:
            pids = children(self._nspawn.pid)
            return next(
                (p for p in pids if Path(f"/proc/{p}/comm").read_text() == "systemd\n"), None
            )
        except OSError:  # one of nspawn's helpers ended meanwhile
            return None

    def reboot(self):
        self.run("systemctl reboot", status=None)
        assert self._nspawn.wait(120) == REBOOT_STATUS
        self.boot()

    def power_off(self):
        if self._nspawn:
            self._nspawn.terminate()
            self._nspawn.wait(120)

    def run(self, script, status=0):
        """All that a shell command prints, as root. A status of None accepts any."""
        enter = ["nsenter", "--target", self._init, "--all", "env", "-i", PATH, "HOME=/root"]
        done = subprocess.run(
            [*enter, *LOCAL_SOURCES, "sh", "-c", script],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            check=False,
        )
        assert status in (None, done.returncode), done.stdout
        return done.stdout

    def path(self, inside):
        return self.root / inside.lstrip("/")

    def show(self, name, instance="default"):
        return self.run(f"systemctl show --value -p {name} coralseg@{instance}").strip()

    def journal(self):
        return self.run("journalctl --sync; journalctl --no-pager -u 'coralseg@*'")

    def wait_for_status(self, text, instance="default"):
        try:
            wait_for(lambda: text in self.show("StatusText", instance), 120)
        except AssertionError:
            status = self.show("StatusText", instance)
            raise AssertionError(f"{text!r} is not in {status!r}\n{self.journal()}") from None
