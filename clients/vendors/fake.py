"""Drives the test kit's strict fake, which runs as `outboard fake`."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

Json = Any
Step = dict[str, Json]


class Fake:
    def __init__(self, commands: IO[str], answers: IO[str]) -> None:
        self._commands, self._answers = commands, answers
        self.url = answers.readline().strip()

    def script(self, *replies: list[Step]) -> None:
        self._exchange(list(replies))

    def add_page(self, url: str, title: str, text: str) -> None:
        """Every search service on the fake then finds it."""
        self._exchange({"pages": [{"url": url, "title": title, "text": text}]})

    def searches(self) -> list[str]:
        """The queries that the search services got."""
        return [search["query"] for search in self._exchange([])["searches"]]

    def finish(self) -> list[Json]:
        """The bodies of all requests, once it is checked that none was refused and that every reply was used."""
        record = self._exchange([])
        assert record["rejections"] == []
        assert record["remaining"] == 0, "the script has replies that nobody asked for"
        return [request["body"] for request in record["requests"]]

    def rejections(self) -> list[str]:
        return list(self._exchange([])["rejections"])

    def _exchange(self, command: Json) -> Json:
        print(json.dumps(command), file=self._commands, flush=True)
        answer = json.loads(self._answers.readline())
        assert "error" not in answer, answer["error"]
        return answer


@contextmanager
def run_fake(program: str) -> Iterator[Fake]:
    with subprocess.Popen([program, "fake"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdin and process.stdout
        yield Fake(process.stdin, process.stdout)


def text(words: str) -> Step:
    return {"text": words}


def thinking(words: str) -> Step:
    return {"thinking": words}


def call(name: str, /, **arguments: Json) -> Step:
    return {"call": {"name": name, "input": arguments}}


def search(query: str, url: str, title: str) -> Step:
    return {"search": {"query": query, "results": [{"url": url, "title": title}]}}


def cited(words: str, url: str, title: str) -> Step:
    return {"cited": {"text": words, "url": url, "title": title}}
