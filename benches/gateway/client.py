"""One connection to a server, on which every answer is checked."""

import json
import time
from http.client import HTTPConnection, HTTPException

from dialects import SAME, Dialect
from servers import TOKEN, Server
from workloads import Workload

HEADERS = {"content-type": "application/json", "authorization": f"Bearer {TOKEN}", "anthropic-version": "2023-06-01"}


class WrongAnswer(Exception):
    pass


class Client:
    def __init__(self, server: Server, dialect: Dialect, workload: Workload) -> None:
        self.server, self.workload = server, workload
        self.dialect = dialect if server.translates else SAME
        self.connection = HTTPConnection("127.0.0.1", server.port, timeout=120)
        self.lost_citations = False

    def ask(self) -> float:
        """Makes the workload's next request, and gives the milliseconds until the first byte of the response's body."""
        waited = self.begin()
        self.finish()
        return waited

    def begin(self) -> float:
        """The first half of `ask`, which leaves the response open."""
        messages, self._expected = self.workload.next()
        request = {"model": self.server.model, "max_tokens": 4096, "stream": self.workload.streamed}
        if self.workload.reply == "search":
            request |= self.server.search_fields.get(self.dialect.name) or self.dialect.search_fields
        body = json.dumps(request | {"messages": messages}).encode()
        try:
            start = time.perf_counter()
            self.connection.request("POST", self.dialect.path, body, HEADERS | self.server.headers)
            self._response = self.connection.getresponse()
            self._first = self._response.read(1)
            waited = time.perf_counter() - start
            if self._response.status != 200:
                raise WrongAnswer(f"status {self._response.status}: {(self._first + self._response.read())[:300]!r}")
        except (OSError, HTTPException) as error:
            raise WrongAnswer(f"no response: {error!r}") from error
        return waited * 1000

    def finish(self) -> None:
        try:
            answer = self.dialect.read(self._first + self._response.read(), self.workload.streamed)
        except (OSError, HTTPException, ValueError, KeyError) as error:
            raise WrongAnswer(f"the response cannot be read: {error!r}") from error
        if answer.text != self._expected.text:
            raise WrongAnswer(f"the text is {answer.text[:80]!r}, and should be {self._expected.text[:80]!r}")
        if not answer.finished:
            raise WrongAnswer("the response has no normal end")
        self.lost_citations |= not self._expected.cited <= answer.cited
        self.workload.answered(answer.text)

    def close(self) -> None:
        """The next request opens a new connection."""
        self.connection.close()
