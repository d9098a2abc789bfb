"""Real Kafka and Redis servers for tests, from deploy/local/stack."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import redis

SCRIPT = Path(__file__).parent.parent / "deploy" / "local" / "stack"
free_port = runpy.run_path(str(SCRIPT))["free_port"]


class Stack:
    """Empty servers for a `with` block. `arguments` go to `stack up`: "redis" starts it alone."""

    def __init__(self, folder, *arguments):
        self.folder = Path(folder)
        self.env = {}
        self._arguments = arguments

    def __enter__(self):
        exports = self.run("up", *self._arguments).splitlines()
        self.env = dict(line.removeprefix("export ").split("=", 1) for line in exports)
        return self

    def __exit__(self, *error):
        self.run("down")

    @property
    def kafka(self):
        return self.env["STREAM_HAWKES_KAFKA"]

    @property
    def redis(self):
        return self.env["STREAM_HAWKES_REDIS"]

    def run(self, *arguments):
        """Such as ("stop", "kafka"), ("kill", "redis") or ("start", "redis"). Waits until done."""
        return subprocess.run(
            [sys.executable, SCRIPT, *arguments],
            env={**os.environ, "STREAM_HAWKES_STACK": str(self.folder)},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout

    def restart(self, server, how="stop"):
        """On the same port and data. `how` is "stop" (SIGTERM) or "kill" (SIGKILL)."""
        self.run(how, server)
        self.run("start", server)

    def stop_saving_redis(self):
        """Redis loses every write from now on at its next restart, after which it saves again."""
        with redis.Redis.from_url(self.redis) as client:
            client.config_set("appendonly", "no")
