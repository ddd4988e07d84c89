"""Starts the daemon under test and talks to it, with nothing but the standard library."""

from __future__ import annotations

import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

DEADLINE_SECS = 120

T = TypeVar("T")


@dataclass(frozen=True)
class Reply:
    status: int
    content_type: str
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Tsd:
    """A server that is listening."""

    host: str
    port: int

    @property
    def url(self) -> str:
        return f"http://{self.host}:{self.port}"

    def request(self, method: str, target: str, body: Any = None, headers: Mapping[str, str] | None = None) -> Reply:
        """Sends a list or a dictionary as JSON, and any other body as it is."""
        connection = http.client.HTTPConnection(self.host, self.port, timeout=DEADLINE_SECS)
        try:
            connection.request(
                method, target, json.dumps(body) if isinstance(body, list | dict) else body, headers or {}
            )
            reply = connection.getresponse()
            return Reply(reply.status, reply.getheader("Content-Type", ""), reply.read())
        finally:
            connection.close()

    def ask(self, target: str, body: Any = None) -> Any:
        """The JSON of a GET, or with a body of a POST, which must succeed."""
        reply = self.request("GET" if body is None else "POST", target, body)
        assert reply.status == 200, f"{target}: {reply}"
        return reply.json()

    def connect(self) -> socket.socket:
        return socket.create_connection((self.host, self.port), timeout=DEADLINE_SECS)

    def put(self, lines: list[str]) -> None:
        """Stores `metric time value tags` lines, and waits until queries see them."""
        with self.connect() as connection, connection.makefile() as replies:
            connection.sendall("".join(f"put {line}\n" for line in lines).encode() + b"sync\n")
            reply = replies.readline()
            assert reply == "ok\n", reply

    def points(self, series: str, start: int | str) -> dict[str, Any]:
        """The points of one series such as `metric{host=a}`, or none while a name is unknown."""
        reply = self.request("GET", f"/api/query?start={start}&m=none:{series}")
        results = reply.json() if reply.status == 200 else []
        assert len(results) <= 1, results
        return dict(results[0]["dps"]) if results else {}


@contextmanager
def daemon(*arguments: str) -> Iterator[Tsd]:
    """Runs `$TSDB tsd` on a free port and an empty data directory, and checks that it stops cleanly."""
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log:
        command = [
            os.path.abspath(os.environ["TSDB"]),
            "tsd",
            "--bind=127.0.0.1",
            "--port=0",
            f"--data-dir={folder}/data",
        ]
        with subprocess.Popen(
            [*command, *arguments], cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process:
            try:
                greeting = process.stdout.readline() if process.stdout else ""
                host, port = greeting.partition("://")[2].partition(" ")[0].split(":")
                yield Tsd(host, int(port))
                process.terminate()
                assert process.wait(DEADLINE_SECS) == 0, "the daemon did not stop cleanly"
            except BaseException:
                process.kill()
                log.seek(0)
                print(f"The daemon's log:\n{log.read()}")
                raise


def eventually(what: str, attempt: Callable[[], T]) -> T:
    """The first result that is not empty or false."""
    deadline = time.monotonic() + DEADLINE_SECS
    while not (result := attempt()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)
    return result
