"""Runs Outboard's gateway side by side with others, and prints Markdown tables."""

import argparse
import resource
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import measures
import report
import servers
import workloads
from client import WrongAnswer
from dialects import OTHER, SAME, Dialect
from servers import Server

DIALECTS = {dialect.name: dialect for dialect in (SAME, OTHER)}
PEERS = {"nginx": servers.nginx, "portkey": servers.portkey, "litellm": servers.litellm}
MEASURES = ("cpu", "first-byte", "memory", "store")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/gateway/run", description=__doc__)
    parser.add_argument("binary", type=existing_file, help="a release build of outboard")
    parser.add_argument("--search", type=existing_file, help="a recorded Messages stream with a web search, as SSE")
    lists = {"gateways": report.TITLES, "workloads": workloads.NAMES, "vendors": DIALECTS, "measures": MEASURES}
    for name, choices in lists.items():
        parser.add_argument(f"--{name}", nargs="+", choices=list(choices), default=list(choices), help="default: all")
    parser.add_argument("--seconds", type=float, default=0.75, help="the longest that a round of CPU figures lasts")
    parser.add_argument("--requests", type=positive, default=200, help="for each first-byte figure")
    parser.add_argument("--streams", type=positive, default=2000, help="how many are open for the memory figure")
    options = parser.parse_args()
    if "cpu" in options.measures and "search" in options.workloads and not options.search:
        parser.error("the search workload needs --search FILE; or leave it out with --workloads")
    return options


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def cpu_table(options: argparse.Namespace, dialects: list[Dialect], gateways: list[Server]) -> None:
    report.heading("CPU per request, ms", *(report.TITLES[server.name] for server in gateways), "Targets")
    lost_citations = False
    for name in options.workloads:
        for dialect in dialects:
            figures = measures.cpu(gateways, dialect, partial(workloads.named, name, options.search), options.seconds)
            lost_citations |= any(figure.lost_citations for figure in figures.values())
            cells = map(report.cell, figures.values())
            report.row(f"{name}, {dialect.name} vendor", *cells, report.cpu_targets(name, figures))
    if lost_citations:
        print("\n† The text is right, but citations are missing from the API's own field for them.")


def first_byte_table(requests: int, dialects: list[Dialect], provider: Server, gateways: list[Server]) -> None:
    titles = (report.TITLES[server.name] for server in gateways)
    report.heading("Added before the first byte, ms", *titles, f"Under {report.MOST_FIRST_BYTE_MS:g} ms")
    for dialect in dialects:
        figures = measures.first_byte(provider, gateways, dialect, requests)
        report.row(f"{dialect.name} vendor", *map(report.cell, figures.values()), report.first_byte_target(figures))


def memory_table(options: argparse.Namespace, dialects: list[Dialect], provider: Server) -> None:
    columns = ("Idle", f"{options.streams:,} open streams", "Peak", f"Peak within {report.MOST_MEMORY_MB} MB")
    report.heading("Outboard's memory, MB", *columns)
    for dialect in dialects:
        # A new process has no freed memory to reuse.
        with servers.outboard(options.binary, provider) as gateway:
            idle, stalled, peak = measures.open_streams(provider, gateway, dialect, options.streams)
        cells = (f"{megabytes:.0f}" for megabytes in (idle, stalled, peak))
        report.row(f"{dialect.name} vendor", *cells, report.verdict(peak <= report.MOST_MEMORY_MB))


def store_table(options: argparse.Namespace, dialects: list[Dialect], provider: Server) -> None:
    small, large = workloads.HISTORY_BYTES // 10, workloads.HISTORY_BYTES
    turns = (f"A turn after {size // 1000} KB" for size in (small, large))
    target = f"Those two within {report.MOST_GROWTH_RATIO - 1:.0%}"
    report.heading("Growth of Outboard's store, KB", f"A new history of {large // 1000} KB", *turns, target)
    for dialect in dialects:
        with servers.outboard(options.binary, provider) as gateway:
            _, after_small = measures.store_growth(gateway, dialect, small)
            first, after_large = measures.store_growth(gateway, dialect, large)
        cells = (f"{size / 1000:,.1f}" for size in (first, after_small, after_large))
        met = 0 < after_large <= after_small * report.MOST_GROWTH_RATIO
        report.row(f"{dialect.name} vendor", *cells, report.verdict(met))


def compare(options: argparse.Namespace, dialects: list[Dialect], provider: Server) -> None:
    with ExitStack() as stack:
        gateways = [
            stack.enter_context(PEERS[name](provider) if name in PEERS else servers.outboard(options.binary, provider))
            for name in dict.fromkeys(options.gateways)
        ]
        if "cpu" in options.measures:
            cpu_table(options, dialects, gateways)
        if "first-byte" in options.measures:
            first_byte_table(options.requests, dialects, provider, gateways)


def main() -> None:
    options = parse_options()
    dialects = [DIALECTS[name] for name in options.vendors]
    # An open stream takes two of the gateway's sockets, and the usual limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with servers.provider(options.search) as provider:
        if {"cpu", "first-byte"} & set(options.measures):
            compare(options, dialects, provider)
        try:
            if "outboard" in options.gateways and "memory" in options.measures:
                memory_table(options, dialects, provider)
            if "outboard" in options.gateways and "store" in options.measures:
                store_table(options, dialects, provider)
        except WrongAnswer as error:
            raise SystemExit(f"outboard: {error}") from error


if __name__ == "__main__":
    main()
