"""Each operation's example, damaged at random, never gets a 5xx, and always gets a reply that fits the description.

TIDEMARK_MALFORMED_REQUESTS sets the number of requests for each operation, and TIDEMARK_MALFORMED_SEED the seed.
"""

import json
import os
import unittest
from collections import Counter
from random import Random
from typing import Any

from description import Operation, Request, as_text, daemon_with_examples

NUMBERS: list[Any] = [0, -1, 1, 1.5, 255, 65535, 65536, 2**31, 2**32, -(2**63), 2**63 - 1, 2**64, 1e308, -1e-308]
TEXTS = [
    *(
        "",
        " ",
        "\0",
        "\n",
        "é",
        "温😀",
        "\ud800",
        "*",
        "|",
        "%",
        "\\",
        '"',
        "../..",
        "<b>",
        "NaN",
        "inf",
        "0x10",
        "null",
    ),
    *("{", "}", "{}", "{=}", "(", ")", "[", ":", ",", "=", "-", "a{b=c}{", "(" * 3000, "a" * 5000, "(a*)*(?=b)"),
    *("now", "0s-ago", "99999999999y-ago", "0000/00/00", "9999/99/99-99:99", "1.5", "1ms", "0m-avg", "1ms-sum-zero"),
    *("1yc-dev-nan", "0all-first", "none", "rate{counter,,}", "sum:", "sum:rate:sys.cpu", "percentiles[]", "a/0"),
    *("00", "000001", "FFFFFF", "FFFFFFFFFFFFFFFFFF", "000001000001000001000001000001", "Mars/Olympus", "99999x99999"),
]
OTHERS: list[Any] = [None, True, [], {}, [None], [[]], [{}], {"": ""}, {"a": {"b": None}}]


def damage_text(random: Random, text: str) -> str:
    start = random.randint(0, len(text))
    end = random.choice([start, len(text), random.randint(start, len(text))])
    insert = random.choice(["", text[start:end] * 2, random.choice(TEXTS), str(random.choice(NUMBERS))])
    return random.choice([text[:start] + insert + text[end:], insert])


def damage_json(random: Random, value: Any) -> Any:
    """A copy with one part removed, repeated or replaced."""
    if isinstance(value, dict) and value and random.random() < 0.95:
        key = random.choice(list(value))
        others = {name: member for name, member in value.items() if name != key}
        renamed = {damage_text(random, key): value[key]}
        return others | random.choices([{key: damage_json(random, value[key])}, {}, renamed], [8, 1, 1])[0]
    if isinstance(value, list) and value and random.random() < 0.9:
        at = random.randrange(len(value))
        return (
            value[:at]
            + random.choices([[damage_json(random, value[at])], [], [value[at]] * 3], [8, 1, 1])[0]
            + value[at + 1 :]
        )
    if isinstance(value, str) and random.random() < 0.7:
        return damage_text(random, value)
    return random.choice(random.choice([NUMBERS, NUMBERS, TEXTS, OTHERS]))


def damage(random: Random, operation: Operation) -> Request:
    request = operation.example()
    parameters = dict(request.parameters)
    names = [each["name"] for each in operation.parameters if each["in"] == "query"] or ["x"]
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        if operation.body and random.random() < 0.9:
            request.body = damage_json(random, request.body)
        elif (name := random.choice(names)) in parameters and random.random() < 0.1:
            del parameters[name]
        else:
            parameters[name] = damage_text(random, as_text(parameters.get(name, "")))
    request.parameters = [(name, value.encode(errors="replace").decode()) for name, value in parameters.items()]
    text = json.dumps(request.body) if operation.body else ""
    if random.random() < 0.1:
        text = random.choice([damage_text(random, text), "[" * 5000, '{"a":' * 5000, json.dumps(random.choice(OTHERS))])
    request.body = text.encode(errors="surrogatepass")
    return request


class Malformed(unittest.TestCase):
    def test_no_request_causes_a_server_error(self) -> None:
        count = int(os.environ.get("TIDEMARK_MALFORMED_REQUESTS", 60))
        random = Random(int(os.environ.get("TIDEMARK_MALFORMED_SEED", 1)))
        statuses: Counter[int] = Counter()
        with daemon_with_examples() as (tsd, description):
            # Deletes come last, so that the others have something to work on.
            for operation in sorted(description.operations, key=lambda operation: operation.method == "DELETE"):
                for _ in range(count if operation.parameters or operation.body else 3):
                    request = damage(random, operation)
                    with self.subTest(f"{request.method} {request.target[:300]} {request.body[:700]!r}"):
                        reply = tsd.request(request.method, request.target, request.body or None)
                        statuses[reply.status] += 1
                        self.assertLess(reply.status, 500, reply.body[:300])
                        description.check_reply(operation, reply)
            self.assertEqual(tsd.request("GET", "/ready").status, 200)
        self.assertGreater(min(statuses[200], statuses[400]), statuses.total() // 10, statuses)
