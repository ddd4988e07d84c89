#!/usr/bin/env python3
"""Replays recorded requests against a server and reports the answers that differ. README.md describes the suites."""

from __future__ import annotations

import argparse
import gzip
import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "support"))

from tsd import Reply, Tsd, daemon  # noqa: E402

# The daemon's arguments, with the suites that need them. `metadata` changes names, so it comes last.
SETUPS = {
    (): ["query", "differences", "expressions", "metadata"],
    (f"--config={HERE / 'rollups.conf'}",): ["histograms", "rollups"],
}
ANY = "<any>"
UNORDERED = {"aggregateTags", "aggregatedTags"}
EXHAUSTIVE = {"dps", "tags"}

Case = dict[str, Any]


def cases(suite: str) -> list[Case]:
    with gzip.open(HERE / "cases" / f"{suite}.jsonl.gz", "rt") as lines:
        return [json.loads(line) for line in lines]


def send(server: Tsd, case: Case) -> Reply:
    request = case["request"]
    return server.request(request["method"], request["path"], request.get("body"))


def load_points(server: Tsd) -> None:
    """New names go one to a request, so that every server gives them the same UIDs."""
    points: list[dict[str, Any]] = []
    with gzip.open(HERE / "cases" / "points.put.gz", "rt") as lines:
        for _, metric, time, value, *pairs in map(str.split, lines):
            tags = dict(pair.split("=") for pair in pairs)
            points.append({"metric": metric, "timestamp": int(time), "value": json.loads(value), "tags": tags})
    every_tag = dict.fromkeys(tag for point in points for tag in point["tags"].items())
    namers = [{"metric": "conformance.names", "timestamp": 10**9, "value": 0, "tags": dict([tag])} for tag in every_tag]
    namers += {point["metric"]: point for point in points}.values()
    for batch in [[point] for point in namers] + [points[start : start + 500] for start in range(0, len(points), 500)]:
        reply = server.request("POST", "/api/put?sync", batch)
        if reply.status != 204:
            sys.exit(f"loading the points failed: {str(reply)[:300]}")


def parse_strictly(body: bytes) -> Any:
    """The reply as JSON, with repeated keys and bare NaN made visible, or else as text."""

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return dict(pairs) if len(dict(pairs)) == len(pairs) else {"repeated keys": pairs}

    try:
        return json.loads(body, object_pairs_hook=members, parse_constant=lambda word: f"bare {word}")
    except ValueError:
        return body.decode()


def identity(item: Any) -> str:
    telling = [item.get(key) for key in ("metric", "tags", "tsuid")] if isinstance(item, dict) else item
    return json.dumps(telling, sort_keys=True)


def same_scalar(want: Any, got: Any) -> bool:
    if {type(want), type(got)} in ({float}, {int, float}):
        return math.isclose(want, got, rel_tol=1e-9, abs_tol=1e-6)
    return bool(want == got)


def differences(want: Any, got: Any, place: str, unordered: bool) -> Iterator[str]:
    """The places at which `got` is not `want`."""
    if isinstance(want, dict) and isinstance(got, dict):
        member = place.rpartition(".")[2]
        if missing := [key for key in want if key not in got]:
            yield f"{place} lacks {missing[:3]}"
        elif member in EXHAUSTIVE and (extra := [key for key in got if key not in want]):
            yield f"{place} should not have {extra[:3]}"
        elif member == "dps" and list(want) != list(got):
            yield f"{place} is out of order"
        else:
            for key in want:
                any_order = key in UNORDERED or (unordered and key == "results")
                yield from differences(want[key], got[key], f"{place}.{key}", any_order)
    elif isinstance(want, list) and isinstance(got, list):
        if len(want) != len(got):
            yield f"{place} has {len(got)} elements, expected {len(want)}"
        if unordered:
            want, got = sorted(want, key=identity), sorted(got, key=identity)
        for index, (wanted_item, item) in enumerate(zip(want, got, strict=False)):
            yield from differences(wanted_item, item, f"{place}[{index}]", False)
    elif want != ANY and not same_scalar(want, got):
        yield f"{place} is {json.dumps(got)[:200]}, expected {json.dumps(want)[:200]}"


def fault(server: Tsd, case: Case) -> str | None:
    reply = send(server, case)
    if reply.status != case["status"]:
        return f"status {reply.status}, expected {case['status']}: {reply.body[:200]!r}"
    return next(differences(case["reply"], parse_strictly(reply.body), "reply", case.get("unordered", False)), None)


def replay(server: Tsd, suites: Iterable[str], only: str, show: int) -> bool:
    """Whether every case passes."""
    load_points(server)
    passed = True
    for suite in suites:
        chosen = [case for case in cases(suite) if only in case["name"]]
        failures = [(case, why) for case in chosen if (why := fault(server, case))]
        for case, why in failures[:show]:
            print(f"{case['name']}: {why}\n    {json.dumps(case['request'])[:700]}")
        print(f"{suite}: {len(chosen) - len(failures)} of {len(chosen)} passed")
        passed &= bool(chosen) and not failures
    return passed


def main() -> int:
    known = [suite for suites in SETUPS.values() for suite in suites]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--url", help="a running server with an empty store (default: start $TSDB)")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the cases whose name contains this")
    parser.add_argument("--show", type=int, default=5, metavar="N", help="failures to print for each suite")
    options = parser.parse_intermixed_args()
    if unknown := set(options.suites) - set(known):
        parser.error(f"there is no suite {', '.join(unknown)}")
    wanted = [suite for suite in known if suite in (options.suites or known)]
    if options.url:
        address = urlsplit(options.url)
        return not replay(Tsd(address.hostname, address.port), wanted, options.only, options.show)
    passed = True
    for arguments, suites in SETUPS.items():
        if chosen := [suite for suite in suites if suite in wanted]:
            with daemon(*arguments) as server:
                passed &= replay(server, chosen, options.only, options.show)
    return not passed


if __name__ == "__main__":
    sys.exit(int(main()))
