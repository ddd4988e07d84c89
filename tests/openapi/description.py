"""The OpenAPI description that a daemon serves: its operations, their examples, and the replies that they allow."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Any
from urllib.parse import quote, urlencode

import yaml
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

import check
from tsd import Reply, Tsd, daemon

METHODS = ("post", "put", "get", "delete")

# The validator is slow, and a longer reply only repeats itself.
MAX_VALIDATED_BYTES = 50_000

Json = dict[str, Any]


@dataclass
class Request:
    method: str
    path: str
    parameters: list[tuple[str, str]]
    body: Any

    @property
    def target(self) -> str:
        return f"{self.path}?{urlencode(self.parameters, quote_via=quote)}"


@dataclass
class Operation:
    method: str
    path: str
    definition: Json
    parameters: list[Json]

    def __str__(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def body(self) -> Json | None:
        return (
            self.definition["requestBody"]["content"]["application/json"] if "requestBody" in self.definition else None
        )

    def example(self) -> Request:
        def examples(place: str) -> list[tuple[str, str]]:
            given = [each for each in self.parameters if each["in"] == place and "example" in each]
            return [(each["name"], as_text(each["example"])) for each in given]

        path = self.path.format(**dict(examples("path")))
        return Request(self.method, path, examples("query"), self.body["example"] if self.body else None)


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Description:
    def __init__(self, tsd: Tsd) -> None:
        self.document: Json = yaml.safe_load(tsd.request("GET", "/api/openapi.yaml").body)
        self.validator = Draft202012Validator(self.document)
        self.operations = [
            Operation(verb.upper(), path, item[verb], self.parameters(item) + self.parameters(item[verb]))
            for path, item in self.document["paths"].items()
            for verb in METHODS
            if verb in item
        ]

    def parameters(self, owner: Json) -> list[Json]:
        return [self.follow(parameter) for parameter in owner.get("parameters", [])]

    def follow(self, node: Json) -> Json:
        return (
            reduce(lambda parent, key: parent[key], node["$ref"].split("/")[1:], self.document)
            if "$ref" in node
            else node
        )

    def operation(self, method: str, path: str) -> Operation:
        return next(each for each in self.operations if (each.method, each.path) == (method, path))

    def check_value(self, schema: Json, value: Any, what: object) -> None:
        error = best_match(self.validator.evolve(schema=schema).iter_errors(value))
        assert error is None, f"{what}: at {error.json_path}, {error.message[:300]}"

    def check_reply(self, operation: Operation, reply: Reply) -> None:
        responses = operation.definition["responses"]
        assert reply.status >= 400 or str(reply.status) in responses, f"{operation} does not list {reply.status}"
        contents = self.follow(responses.get(str(reply.status), responses["default"])).get("content")
        if contents is None:
            assert not reply.body, f"{operation} has no content in a {reply.status}"
            return
        media_type = reply.content_type.partition(";")[0]
        content = contents.get(media_type, contents.get("*/*"))
        assert content is not None, f"{operation} does not list {media_type} in a {reply.status}"
        if media_type == "application/json" and len(reply.body) <= MAX_VALIDATED_BYTES:
            self.check_value(content.get("schema", {}), check.parse_strictly(reply.body), operation)


@contextmanager
def daemon_with_examples() -> Iterator[tuple[Tsd, Description]]:
    """A daemon on which every example but those that delete has run, in order, and got a reply that fits."""
    settings = ["tsd.http.query.allow_delete=true", "tsd.core.tree.enable_processing=true", "tsd.query.timeout=5000"]
    with daemon(f"--config={check.HERE / 'rollups.conf'}", *(f"--set={setting}" for setting in settings)) as tsd:
        description = Description(tsd)
        for operation in description.operations:
            if operation.method != "DELETE":
                run_example(tsd, description, operation)
        yield tsd, description


# Their examples cannot succeed here: no query is running, and the daemon must not stop.
NOT_FOUND = ("/api/stats/query/{id}", "/diediedie")


def run_example(tsd: Tsd, description: Description, operation: Operation) -> None:
    if operation.path == "/api/tree/branch":
        # A tree gets its branches from series that are recorded after its rules.
        tsd.put(["sys.cpu 1704067200 1 host=web2"])
        tsd.ask("/api/uid/tsmeta?m=sys.cpu{host=web2}&create=true", {})
    request = operation.example()
    if operation.body:
        description.check_value(operation.body["schema"], request.body, f"the example of {operation}")
    reply = tsd.request(request.method, request.target, request.body)
    assert reply.status in ((404,) if operation.path in NOT_FOUND else (200, 204)), f"{operation}: {reply}"
    description.check_reply(operation, reply)
