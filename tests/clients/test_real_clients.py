"""Clients that run here unmodified."""

import os
import shutil
import subprocess
import tempfile
import unittest
from datetime import UTC, datetime
from pathlib import Path

import opentsdb
import potsdb
from pyopentsdb import errors
from pyopentsdb.tsdb import tsdb_connection

from tsd import Tsd, daemon, eventually

T = 1704067200
VALUES = {str(T + step): step + 0.37 for step in range(120)}

COLLECTD_CONF = """
Hostname "collector"
FQDNLookup false
BaseDir "{folder}"
Interval 0.2
LoadPlugin load
LoadPlugin memory
LoadPlugin write_tsdb
<Plugin write_tsdb>
  <Node "tidemark">
    Host "{tsd.host}"
    Port "{tsd.port}"
    HostTags "dc=lab"
  </Node>
</Plugin>
"""


class RealClients(unittest.TestCase):
    tsd: Tsd

    @classmethod
    def setUpClass(cls) -> None:
        cls.tsd = cls.enterClassContext(daemon("--set=tsd.core.meta.enable_realtime_ts=true"))

    def assert_stored(self, metric: str) -> None:
        eventually(f"{metric} is stored", lambda: len(self.tsd.points(metric, T)) == len(VALUES))
        self.assertEqual(self.tsd.points(metric + "{host=a}", T), VALUES)

    def test_collectd(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        Path(folder, "conf").write_text(COLLECTD_CONF.format(folder=folder, tsd=self.tsd))
        program = shutil.which("collectd") or "/usr/sbin/collectd"
        with subprocess.Popen([program, "-f", "-C", f"{folder}/conf"], stderr=subprocess.DEVNULL) as collectd:
            try:
                eventually("load arrives", lambda: self.tsd.points("load.load.shortterm{fqdn=collector}", "1h-ago"))
                free = eventually("memory arrives", lambda: self.tsd.points("memory.free.memory{dc=lab}", "1h-ago"))
            finally:
                collectd.terminate()
        self.assertTrue(all(value > 2**20 for value in free.values()), free)

    def test_potsdb(self) -> None:
        client = potsdb.Client(self.tsd.host, port=self.tsd.port)
        for time, value in VALUES.items():
            client.send("potsdb.m", value, timestamp=time, host="a")
        client.wait()
        self.assert_stored("potsdb.m")

    def test_opentsdb_py(self) -> None:
        for protocol in (opentsdb.TSDBConnectProtocols.HTTP, opentsdb.TSDBConnectProtocols.TELNET):
            with self.subTest(protocol):
                client = opentsdb.TSDBClient(self.tsd.host, self.tsd.port, protocol=protocol)
                self.assertTrue(client.is_alive())
                for time, value in VALUES.items():
                    client.send(f"opentsdb-py.{protocol}", value, timestamp=time, host="a")
                self.assert_stored(f"opentsdb-py.{protocol}")
                client.close()
                client.wait()
                self.assertEqual(client.statuses["failed"], 0)

    def test_pyopentsdb(self) -> None:
        client = tsdb_connection(self.tsd.url)
        self.addCleanup(client.close)
        points = [
            {"metric": "pyo.m", "timestamp": int(t), "value": v, "tags": {"host": "a"}} for t, v in VALUES.items()
        ]
        client.put(points)

        span = {"start": datetime.fromtimestamp(T, UTC), "end": datetime.fromtimestamp(T + 3600, UTC)}
        query = {**span, "metrics": [{"aggregator": "sum", "metric": "pyo.m"}]}
        self.assertEqual([result["dps"] for result in client.multiquery([query] * 40)], [VALUES] * 40)
        with self.assertRaisesRegex(errors.ArgumentError, "No such name"):
            client.query(**span, metrics=[{"aggregator": "sum", "metric": "pyo.none"}])

        self.assertEqual(client.suggest(type="metrics", q="pyo"), ["pyo.m"])
        self.assertIn("zimsum", client.aggregators())
        self.assertIn("regexp", client.filters())
        self.assertIn("tsd.network.port", client.config())
        self.assertIn("version", client.version())
        self.assertEqual(client.dropcaches()["status"], "200")
        self.assertEqual(client.serializers()[0]["serializer"], "json")
        self.assertIn("tsd.rpc.received", [statistic["metric"] for statistic in client.stats()])
        self.assertIn("completed", client.query_stats())
        self.assertIn("os", client.jvm_stats())
        self.assertEqual(client.region_clients(), [])
        self.assertIn("name", client.threads()[0])

    def test_go_client(self) -> None:
        environment = {**os.environ, "TSD_ADDRESS": f"{self.tsd.host}:{self.tsd.port}"}
        subprocess.run([Path(__file__).parent / "go/go", "test", "-count=1", "-vet=off"], env=environment, check=True)
