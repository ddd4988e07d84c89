"""The requests of Grafana's OpenTSDB data source, from the browser and from its backend, read as it reads them.

Its version setting is 1 for OpenTSDB 2.1 and earlier, and 2, 3 and 4 for 2.2, 2.3 and 2.4.
"""

import unittest
from typing import Any
from urllib.parse import urlencode

from tsd import Tsd, daemon

T = 1704067200
VERSIONS = (1, 2, 3, 4)
HOSTS = {"a": "prod", "b": "prod", "c": "test"}

Json = dict[str, Any]

# The panel editor's state, which the browser sends along with each query.
EDITOR_STATE: Json = {
    "refId": "A",
    "alias": "$tag_host",
    "datasource": {"type": "opentsdb", "uid": "x1"},
    "downsampleInterval": "1m",
    "downsampleAggregator": "avg",
    "downsampleFillPolicy": "none",
    "disableDownsampling": False,
    "shouldComputeRate": False,
    "counterMax": "",
    "currentTagKey": "",
    "hide": False,
}


def by_host(version: int, hosts: str) -> Json:
    """Both `tags` and `filters` are sent, and the one that is not in use is empty."""
    if version == 1:
        return {"tags": {"host": hosts}, "filters": []}
    filters = [{"type": "literal_or", "tagk": "host", "filter": hosts, "groupBy": True}]
    return {"filters": filters, "tags": {}, **({"explicitTags": False} if version >= 3 else {})}


class Grafana(unittest.TestCase):
    tsd: Tsd

    @classmethod
    def setUpClass(cls) -> None:
        cls.tsd = cls.enterClassContext(daemon())
        cls.tsd.put(
            [
                f"{metric} {T + 30 * step} {value} host={host} env={env}"
                for number, (host, env) in enumerate(HOSTS.items(), 1)
                for step in (0, 1, 2, 3, 6, 7)
                for metric, value in (("cpu", 10 * number + step), ("bytes", 60 * number * step))
            ]
        )

    def browser(self, version: int, queries: list[Json], **more: Any) -> Any:
        body = {"start": T * 1000, "end": (T + 239) * 1000 + 500, "msResolution": False, "globalAnnotations": True}
        body |= {"showQuery": True} if version == 3 else {}
        return self.tsd.ask("/api/query", {**body, "queries": [EDITOR_STATE | query for query in queries], **more})

    def backend(self, version: int, query: Json, unit: int = 1) -> list[list[tuple[int, float]]]:
        body = {"start": T * unit, "end": (T + 239) * unit, "queries": [query]}
        results = self.tsd.ask("/api/query?arrays=true" if version == 4 else "/api/query", body)
        rows = [result["dps"] if version == 4 else result["dps"].items() for result in results]
        self.assertTrue(all(type(value) in (int, float) for row in rows for _, value in row), rows)
        return [[(int(time) - T, value) for time, value in row] for row in rows]

    def test_health_check(self) -> None:
        with daemon() as empty:
            self.assertEqual(empty.ask("/api/suggest?type=metrics&q=cpu"), [])
        self.assertEqual(self.tsd.ask("/api/suggest?type=metrics&q=cpu&max=1000"), ["cpu"])

    def test_a_panel_in_the_browser(self) -> None:
        for version in VERSIONS:
            with self.subTest(version=version):
                each = {"metric": "cpu", "aggregator": "avg", "downsample": "1m-avg", **by_host(version, "a|c")}
                rate = {"counter": True, "counterMax": 9223372036854776000, "resetValue": 0}
                rate |= {"dropResets": True} if version >= 2 else {}
                total = {"metric": "bytes", "aggregator": "sum", "rate": True, "rateOptions": rate, "tags": {}}
                a, c, summed = self.browser(version, [each, total])
                self.assertEqual((a["metric"], a["tags"]), ("cpu", {"host": "a", "env": "prod"}))
                self.assertEqual(c["dps"], {str(T): 30.5, str(T + 60): 32.5, str(T + 180): 36.5})
                self.assertEqual((summed["metric"], sorted(summed["aggregateTags"])), ("bytes", ["env", "host"]))
                self.assertEqual(set(summed["dps"].values()), {12})
                if version == 3:
                    self.assertEqual([result["query"]["index"] for result in (a, c, summed)], [0, 0, 1])

    def test_results_map_to_their_targets_when_two_are_equal(self) -> None:
        first, last = {"metric": "cpu", "aggregator": "min"}, {"metric": "cpu", "aggregator": "max"}
        targets = [first, first, last]
        results = self.browser(3, targets)
        self.assertEqual({targets[result["query"]["index"]]["aggregator"] for result in results}, {"min", "max"})
        self.assertEqual(results[-1]["query"]["index"], 2)

    def test_fill_policies_and_millisecond_resolution(self) -> None:
        for policy, gap in (("nan", "NaN"), ("null", None), ("zero", 0)):
            query = {"metric": "cpu", "aggregator": "sum", "downsample": f"1m-sum-{policy}", **by_host(2, "a")}
            self.assertEqual(list(self.browser(2, [query])[0]["dps"].values()), [21, 25, gap, 33])
        query = {"metric": "cpu", "aggregator": "sum", "downsample": "500ms-avg", **by_host(2, "a")}
        self.assertEqual(self.browser(2, [query], msResolution=True)[0]["dps"][str((T + 30) * 1000)], 11)

    def test_a_range_that_ends_now_has_no_end(self) -> None:
        results = self.tsd.ask("/api/query", {"start": T * 1000, "queries": [{"metric": "cpu", "aggregator": "max"}]})
        self.assertEqual(results[0]["dps"][str(T + 210)], 37)

    def test_an_alert_rule_in_the_backend(self) -> None:
        # Older backends send milliseconds, and a dash where no fill policy is set.
        for version in VERSIONS:
            for unit, downsample in ((1, "1m-avg"), (1000, "1m-avg-")):
                with self.subTest(version=version, unit=unit):
                    query = {"metric": "cpu", "aggregator": "sum", "downsample": downsample, **by_host(version, "b")}
                    self.assertEqual(self.backend(version, query, unit), [[(0, 20.5), (60, 22.5), (180, 26.5)]])
        options = {"counter": True, "counterMax": 9.223372036854776e18, "dropResets": True}
        rate = {"metric": "bytes", "aggregator": "max", "rate": True, "rateOptions": options}
        self.assertEqual(self.backend(4, rate), [[(time, 6) for time in (30, 60, 90, 180, 210)]])

    def test_an_error_has_a_message_to_show(self) -> None:
        reply = self.tsd.request("POST", "/api/query", {"start": T, "queries": [{"metric": "x", "aggregator": "sum"}]})
        self.assertEqual((reply.status, reply.json()["error"]["message"]), (400, "No such name for 'metrics': 'x'"))

    def test_variables(self) -> None:
        def lookup(series: str, limit: int) -> list[Json]:
            results = self.tsd.ask("/api/search/lookup?" + urlencode({"m": series, "limit": limit}))["results"]
            return [result["tags"] for result in results]

        self.assertEqual(self.tsd.ask("/api/suggest?type=metrics&q=&max=1000"), ["bytes", "cpu"])
        self.assertEqual(self.tsd.ask("/api/suggest?type=tagk&q=h&max=1000"), ["host"])
        self.assertEqual(self.tsd.ask("/api/suggest?type=tagv&q=pr&max=1000"), ["prod"])
        self.assertEqual({key for tags in lookup("cpu", 1000) for key in tags}, {"host", "env"})
        for limit in (1000, 3000, 0):
            self.assertEqual({tags["host"] for tags in lookup("cpu{host=*,env=prod}", limit)}, {"a", "b"})
            self.assertEqual({tags["host"] for tags in lookup("cpu{host=*,env=prod,env=test}", limit)}, set(HOSTS))

    def test_the_editors_menus(self) -> None:
        self.assertLessEqual({"avg", "sum", "p99", "none"}, set(self.tsd.ask("/api/aggregators")))
        self.assertLessEqual({"literal_or", "iwildcard", "regexp"}, set(self.tsd.ask("/api/config/filters")))

    def test_annotations(self) -> None:
        tsuid = self.tsd.ask("/api/query/last?timeseries=cpu{host=c}")[0]["tsuid"]
        self.tsd.ask("/api/annotation", {"startTime": T + 10, "tsuid": tsuid, "description": "reboot"})
        self.tsd.ask("/api/annotation", {"startTime": T + 20, "description": "deploy"})
        first = self.browser(1, [{"metric": "cpu", "aggregator": "sum"}])[0]
        for member, expected in (("annotations", ("reboot", T + 10)), ("globalAnnotations", ("deploy", T + 20))):
            self.assertEqual([(note["description"], note["startTime"]) for note in first[member]], [expected])
