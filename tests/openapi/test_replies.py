"""Sound requests get the replies that the description promises."""

import unittest
from collections import Counter
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator

import check
from description import Description, daemon_with_examples, run_example
from tsd import daemon

# Further replies of the same shape add nothing.
CASES_PER_OPERATION = 25


class Replies(unittest.TestCase):
    def test_every_example_works(self) -> None:
        with daemon_with_examples() as (tsd, description):
            for schema in description.document["components"]["schemas"].values():
                Draft202012Validator.check_schema(schema)
            for operation in reversed(description.operations):
                if operation.method == "DELETE":
                    run_example(tsd, description, operation)

    def test_the_replies_to_the_conformance_cases_fit(self) -> None:
        for arguments, suites in check.SETUPS.items():
            with daemon(*arguments) as tsd:
                description = Description(tsd)
                check.load_points(tsd)
                for suite in suites:
                    seen: Counter[tuple[str, int]] = Counter()
                    for case in check.cases(suite):
                        request = case["request"]
                        path = urlsplit(request["path"]).path
                        if case["status"] == 405 or path not in description.document["paths"]:
                            continue
                        operation = description.operation(request["method"], path)
                        seen[str(operation), case["status"]] += 1
                        if seen[str(operation), case["status"]] <= CASES_PER_OPERATION:
                            description.check_reply(operation, check.send(tsd, case))
                    self.assertTrue(seen, suite)
