"""The bytes that collectors and alerting tools send, and what each needs of the answer."""

import gzip
import json
import socket
import time
import unittest
from typing import Any

from tsd import Tsd, daemon, eventually

T = 1704067200
GZIP = {"Content-Encoding": "gzip", "Content-Type": "application/json"}


def point(metric: str, step: int, value: Any, **tags: str) -> dict[str, Any]:
    return {"metric": metric, "timestamp": T + step, "value": value, "tags": tags or {"host": "a"}}


class Agents(unittest.TestCase):
    tsd: Tsd

    @classmethod
    def setUpClass(cls) -> None:
        cls.tsd = cls.enterClassContext(daemon())

    def values(self, series: str) -> list[Any]:
        return list(self.tsd.points(series, T).values())

    def send_and_close(self, lines: list[str]) -> None:
        """Writes a line at a time, and never reads."""
        with self.tsd.connect() as connection:
            for line in lines:
                connection.sendall(line.encode())

    def test_telegraf_over_telnet(self) -> None:
        self.send_and_close([])
        # An unread error could turn the close into a reset, and cost the lines after it.
        refused = [f"put telegraf.untagged {T} 1.000000 \n", f"put telegraf.huge {T} {2**64 - 1} host=a\n"]
        good = [f"put telegraf.température_max {T + step} {step / 4:.6f} dc=x host=a\n" for step in range(2000)]
        self.send_and_close(refused + good)
        eventually("every line is stored", lambda: len(self.values("telegraf.temp%C3%A9rature_max")) == len(good))
        self.assertEqual(self.values("telegraf.temp%C3%A9rature_max"), [step / 4 for step in range(2000)])

    def test_telegraf_over_http(self) -> None:
        def flush(target: str, points: list[dict[str, Any]], content_type: str) -> int:
            body = "[" + ",".join(json.dumps(point) + "\n" for point in points) + "]"
            return self.tsd.request(
                "POST", target, gzip.compress(body.encode()), GZIP | {"Content-Type": content_type}
            ).status

        self.assertEqual(flush("/api/put", [point("telegraf.http", n, n) for n in range(50)], "application/json"), 204)
        early_version = [point("telegraf.http", n, f"{n}.000000") for n in range(50, 100)]
        self.assertEqual(flush("/api/put?details", early_version, "applicaton/json"), 200)
        self.assertEqual(self.values("telegraf.http"), list(range(100)))

    def test_scollector_may_repeat_a_batch(self) -> None:
        batch = gzip.compress(json.dumps([point("scollector.m", n, n * 1.5) for n in range(500)]).encode())
        for _ in range(2):
            self.assertEqual(self.tsd.request("POST", "/api/put", batch, GZIP | {"X-Access-Token": "t"}).status, 204)
        self.assertEqual(self.values("scollector.m"), [n * 1.5 for n in range(500)])
        self.assertEqual(self.tsd.request("POST", "/api/metadata/put", []).status, 404)

    def test_bosun_queries(self) -> None:
        start = int(time.time()) - 120
        self.tsd.put(
            [
                f"bosun.m {start + 10 * n} {n * rate} host={host}"
                for host, rate in (("a", 10), ("b", 30))
                for n in range(3)
            ]
        )
        filters = [{"type": "wildcard", "tagk": "host", "filter": "*", "groupBy": True}]
        for since in ("1h-ago", start):
            for grouping in ({"tags": {"host": "*"}}, {"filters": filters}):
                for options in ({}, {"counter": True, "resetValue": 1000}):
                    query = {"aggregator": "sum", "metric": "bosun.m", "rate": True, "rateOptions": options, **grouping}
                    results = self.tsd.ask("/api/query", {"start": since, "queries": [query]})
                    rates = {result["tags"]["host"]: list(result["dps"].values()) for result in results}
                    self.assertEqual(rates, {"a": [1, 1], "b": [3, 3]})
        unknown = {"start": "5m-ago", "queries": [{"aggregator": "sum", "metric": "bosun.none", "rateOptions": {}}]}
        error = self.tsd.request("POST", "/api/query", unknown).json()["error"]
        self.assertEqual((error["code"], "bosun.none" in error["message"]), (400, True))

    def test_tcollector(self) -> None:
        with self.tsd.connect() as connection:
            lines = [f"put tcollector.m {T} 0  host=a", f"put tcollector.m {T + 1}.250 1 host=a"]
            for burst in ([], lines + [f"put tcollector.m {T + 2} nan host=a"]):
                connection.sendall("".join(line + "\n" for line in [*burst, "version"]).encode())
                self.assertTrue(connection.recv(4096))
        eventually("both points are stored", lambda: self.values("tcollector.m") == [0, 1])

    def test_the_prometheus_adapter(self) -> None:
        labels = {f"label{n}": f"a_.b__{n}" for n in range(12)}
        self.assertEqual(
            self.tsd.request("POST", "/api/put", [point("http__requests__total", 0, 7, **labels)]).status, 204
        )
        self.assertEqual(self.tsd.ask("/api/search/lookup?m=http__requests__total")["results"][0]["tags"], labels)

    def test_dropwizard_gauges_of_any_type_fail_alone(self) -> None:
        odd: list[Any] = ["text", True, "NaN", [1, 2], {"a": 1}, None]
        batch = [point("dropwizard.m", n, value) for n, value in enumerate([*odd, 1.5e7])]
        reply = self.tsd.request("POST", "/api/put?summary", batch)
        self.assertEqual((reply.status, reply.json()), (400, {"success": 1, "failed": len(odd)}))
        self.send_and_close([f"put dropwizard.m {T + 99} 2.5E7 host=a\r\n"])
        eventually("both points are stored", lambda: self.values("dropwizard.m") == [1.5e7, 2.5e7])

    def test_potsdb_may_leave_half_a_line(self) -> None:
        with self.tsd.connect() as connection:
            connection.sendall(f"put potsdb.cut {T} 1 host=abc\nput potsdb.cut {T + 1} 2 host=a".encode())
            connection.shutdown(socket.SHUT_WR)
            while connection.recv(4096):
                pass
        eventually("the whole line is stored", lambda: self.values("potsdb.cut{host=abc}") == [1])
        self.assertEqual(self.tsd.ask("/api/search/lookup?m=potsdb.cut")["totalResults"], 1)

    def test_the_nagios_check(self) -> None:
        now = int(time.time())
        self.tsd.put([f"nagios.m {now - 20} 5 host=a", f"nagios.m {now - 10} 6.5 host=a"])
        reply = self.tsd.request("GET", "/q?start=600s-ago&m=sum:nagios.m{host=a}&ascii&nagios")
        rows = [line.split() for line in reply.body.decode().splitlines()]
        self.assertEqual([(int(row[1]), float(row[2])) for row in rows], [(now - 20, 5), (now - 10, 6.5)])

    def test_an_export_by_vmctl(self) -> None:
        self.tsd.put([f"vmctl.m {T + 60 * n} {n} host=h{host}" for host in range(30) for n in range(2)])
        [metric] = self.tsd.ask("/api/suggest?type=metrics&q=vmctl&max=100000000")
        series = self.tsd.ask(f"/api/search/lookup?m={metric}&limit=100000000")["results"]
        self.assertEqual(len(series), 30)
        query = f"/api/query?start={T}&end={T + 3600}&m=sum:1m-avg-none:{metric}{{host={series[0]['tags']['host']}}}"
        self.assertEqual(self.tsd.ask(query)[0]["dps"], {str(T): 0, str(T + 60): 1})
