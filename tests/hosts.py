"""Hosts of our own: network namespaces, from which nothing outside can be reached."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import uuid

import pytest
from commands import PATIENCE


def require(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")


class Host:
    def __init__(self, folder, environment):
        self.name = f"dmlsbm-{uuid.uuid4().hex[:8]}"
        self.folder = folder
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        self.environment = {**os.environ, "PATH": path, **environment}
        self.prefix = ["nsenter", f"--net=/run/netns/{self.name}"]
        self._started = []

    def __enter__(self):
        require("ip", "nsenter", "unshare")
        if subprocess.run(["ip", "netns", "add", self.name], capture_output=True).returncode:
            pytest.skip("needs the right to make network namespaces")
        self.ip("link set lo up")
        return self

    def __exit__(self, *error):
        while ours := subprocess.check_output(["ip", "netns", "pids", self.name]).split():
            for pid in ours:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
        for process in self._started:
            process.wait()
        subprocess.run(["ip", "netns", "delete", self.name], check=True)

    def ip(self, words):
        subprocess.run(["ip", "-n", self.name, *words.split()], check=True)

    def start(self, *words):
        self._started.append(subprocess.Popen(self._words(words), **self._options()))

    def run(self, *words, check=True):
        assert all(server.poll() is None for server in self._started), "a server has ended"
        ended = subprocess.run(
            self._words(words), capture_output=True, text=True, timeout=PATIENCE, **self._options()
        )
        assert not (check and ended.returncode), ended.stdout + ended.stderr
        return ended

    def listening(self):
        """Each address that a TCP server has here."""
        return [line.split()[3] for line in self.run("ss", "-Hltn").stdout.splitlines()]

    def _words(self, words):
        return [*self.prefix, *map(str, words)]

    def _options(self):
        return {"cwd": self.folder, "env": self.environment}
