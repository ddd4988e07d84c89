// The page's logic that needs no browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { align, breakAtSilences, lonePoints, stackOnto } from "../../ui/src/chart/data.ts";
import { automaticInterval } from "../../ui/src/explore/interval.ts";
import { parseQuery, printForApi, printQuery, resolveQuery } from "../../ui/src/explore/query.ts";
import { parseBounds } from "../../ui/src/explore/view.ts";
import { printf, short } from "../../ui/src/format.ts";
import { formatTime, parseTime } from "../../ui/src/time.ts";

test("a query's text survives the controls", () => {
  for (const text of [
    "sum:cpu",
    "p99:5m-max-zero:rate{counter,,100}:explicit_tags:a.b/c{host=web1|web2}{dc=not_literal_or(fra)}",
    "sum:cpu{host=regexp(web[0-9]{1,2}(:80|,x)\\))}",
    "sum:percentiles[50,99]:latency{}{a=*,a=iwildcard(x*)}",
    "none:raw:cpu",
    "avg:auto-max:cpu",
  ]) {
    assert.equal(printQuery(parseQuery(text)), text);
  }
});

test("downsampling follows the width unless it is set", () => {
  const sent = (text: string, hours: number, lines = 1) =>
    printForApi(resolveQuery(parseQuery(text), automaticInterval(hours * 36e5, 1200, lines)));
  assert.equal(sent("sum:cpu", 1), "sum:5s-avg:cpu");
  assert.equal(sent("sum:auto-max:cpu", 720), "sum:1h-max:cpu");
  assert.equal(sent("sum:cpu{host=*}", 720, 500), "sum:3h-avg:cpu{host=*}");
  assert.equal(sent("sum:rate:cpu", 1), "sum:1s-first:rate:cpu");
  assert.equal(sent("sum:1m-sum:cpu", 720), "sum:1m-sum:cpu");
  assert.equal(sent("sum:raw:cpu", 720), "sum:cpu");
});

test("times are read as people write them", () => {
  const read = (text: string) => parseTime(text, "Europe/Paris", 1_400_000_000_000);
  for (const text of [
    "2013/07/01-14:00:00",
    "2013-7-1 14:00",
    "2013-07-01T12:00:00Z",
    "2013-07-01 08:00-04:00",
    "1372680000",
    "1372680000000",
  ]) {
    assert.equal(read(text), 1_372_680_000_000, text);
  }
  assert.equal(read("2H-ago"), 1_400_000_000_000 - 7_200_000);
  assert.equal(formatTime(read("2013-03-31 03:30") ?? 0, "UTC"), "2013-03-31 01:30:00");
  for (const text of ["2013-02-30", "01/02/2013", "5min-ago", "2013-01-01 25:00", "soon"])
    assert.equal(read(text), undefined, text);
});

test("numbers are short, or as a format says", () => {
  assert.deepEqual(
    [0.1 + 0.2, 1536, -999_999, 0].map((value) => short(value)),
    ["0.3", "1.536k", "-1M", "0"],
  );
  assert.equal(printf("%.1s %cB/s, %.0b %BB, %5.0f%%", 2_097_152), "2.1 MB/s, 2 MiB, 2097152%");
  assert.deepEqual(["", "[0:]", '["-1.5":*]', "[2:1]", "0:1"].map(parseBounds), [
    [null, null],
    [0, null],
    [-1.5, null],
    undefined,
    undefined,
  ]);
});

test("any text is read or refused with a reason", () => {
  const pieces = "sum : { } ( ) = , \\ 1m- rate é 2013 / -ago % . [ ] 9".split(" ");
  let seed = 1;
  const piece = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return pieces[seed % pieces.length];
  };
  for (let round = 0; round < 20_000; round++) {
    const text = Array.from({ length: round % 12 }, piece).join("");
    assert.ok(!Number.isNaN(parseTime(text, "UTC", 0)) && !printf(text, round).includes("undefined"), text);
    try {
      printQuery(parseQuery(text));
    } catch (error) {
      assert.match(String(error), /^Error: (Write|The braces)/, text);
    }
  }
});

test("a stack bridges the times that only other lines have, but not a gap", () => {
  const times = [0, 1, 4, 5, 6];
  assert.deepEqual(stackOnto([10, 10, 10, 10, null], [0, undefined, 8, null, 1], times), [10, 12, 18, 10, 1]);
});

test("a long silence breaks a line, and a point left alone is still marked", () => {
  const times = [0, 10, 20, 30, 40, 50, 1000];
  const line = breakAtSilences({ label: "", color: "", times, values: times.map(() => 1) });
  const [column = []] = align([line, { times: [55, 500], values: [2, 2] }])?.columns ?? [];
  assert.deepEqual(column, [1, 1, 1, 1, 1, 1, null, null, null, 1]);
  assert.deepEqual(lonePoints(column), [9]);
});
