"""The four measurements. Each makes one request at a time, except `open_streams`."""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from statistics import median

import meters
from client import Client, WrongAnswer
from dialects import SAME, Dialect
from servers import Server
from workloads import History, Workload, short_stream

ROUNDS = 3
STORE_TURNS = 100
WARM_UP_CONNECTIONS = 4
WARM_UP_REQUESTS = 20
WARM_UP_SECONDS = 2.5


@dataclass
class Figure:
    samples: list[float] = field(default_factory=list)
    failed: bool = False
    lost_citations: bool = False

    @property
    def value(self) -> float | None:
        return None if self.failed else median(self.samples)

    def fail(self, client: Client, error: WrongAnswer) -> None:
        self.failed = True
        print(f"{client.server.name}, {client.workload.reply}, {client.dialect.name} vendor: {error}", file=sys.stderr)


def cpu(
    gateways: list[Server], dialect: Dialect, workload: Callable[[], Workload], seconds: float
) -> dict[str, Figure]:
    """Milliseconds for a request, by gateway. They take turns, so that a slow minute of the machine slows them all."""
    clients = [Client(server, dialect, workload()) for server in gateways]
    figures = {server.name: Figure() for server in gateways}
    for turn in range(ROUNDS):
        for client in clients:
            figure = figures[client.server.name]
            if figure.failed:
                continue
            try:
                if turn == 0:
                    others = [Client(client.server, dialect, workload()) for _ in range(WARM_UP_CONNECTIONS - 1)]
                    warm_up([client, *others])
                before = meters.cpu_ms(client.server)
                requests = repeat(client, seconds)
                figure.samples.append((meters.settled_cpu_ms(client.server) - before) / requests)
                figure.lost_citations = client.lost_citations
            except WrongAnswer as error:
                figure.fail(client, error)
    return figures


def warm_up(clients: list[Client]) -> None:
    """Node needs many requests to compile its code, and Portkey sleeps for 25 ms in each, so they go side by side."""
    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(lambda client: repeat(client, WARM_UP_SECONDS), clients))
    meters.settled_cpu_ms(clients[0].server)


def repeat(client: Client, seconds: float) -> int:
    """Makes at least one request, and says how many."""
    deadline, requests = time.monotonic() + seconds, 0
    with closing(client):
        while requests == 0 or (requests < client.workload.most_requests and time.monotonic() < deadline):
            client.ask()
            requests += 1
    return requests


def first_byte(provider: Server, gateways: list[Server], dialect: Dialect, requests: int) -> dict[str, Figure]:
    """Milliseconds that each gateway adds to the provider's own median. The stream pauses after its first delta."""
    clients = [Client(server, dialect, short_stream("paused")) for server in [provider, *gateways]]
    figures = {client.server.name: Figure() for client in clients}
    for _ in range(WARM_UP_REQUESTS + requests):
        for client in clients:
            figure = figures[client.server.name]
            if figure.failed:
                continue
            try:
                figure.samples.append(client.ask())
            except WrongAnswer as error:
                figure.fail(client, error)
            # What a gateway does after its response must not delay the next one's.
            time.sleep(0.005)
    for client in clients:
        client.close()
    direct = median(figures.pop(provider.name).samples[WARM_UP_REQUESTS:])
    for figure in figures.values():
        figure.samples = [sample - direct for sample in figure.samples[WARM_UP_REQUESTS:]]
    return figures


def open_streams(provider: Server, gateway: Server, dialect: Dialect, count: int) -> tuple[float, float, float]:
    """Megabytes when idle, with `count` streams stalled in mid-answer, and at the peak once they have all ended."""
    idle = meters.memory_mb(gateway, "VmRSS")
    clients = [Client(gateway, dialect, short_stream("held")) for _ in range(count)]
    for client in clients:
        client.begin()
    meters.settled_cpu_ms(gateway)
    stalled = meters.memory_mb(gateway, "VmRSS")
    with closing(Client(provider, SAME, short_stream("release"))) as release:
        release.ask()
    for client in clients:
        with closing(client):
            client.finish()
    meters.settled_cpu_ms(gateway)
    return idle, stalled, meters.memory_mb(gateway, "VmHWM")


def store_growth(gateway: Server, dialect: Dialect, history_bytes: int) -> tuple[float, float]:
    """Bytes that the store gains from a history's first request, and from each later turn."""
    empty = meters.store_bytes(gateway)
    with closing(Client(gateway, dialect, History(history_bytes))) as client:
        client.ask()
        started = meters.store_bytes(gateway)
        for _ in range(STORE_TURNS):
            client.ask()
    return started - empty, (meters.store_bytes(gateway) - started) / STORE_TURNS
