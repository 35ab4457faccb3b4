"""Prints the figures as Markdown tables, with each target met or missed."""

from measures import Figure

TITLES = {"outboard": "Outboard", "nginx": "nginx", "portkey": "Portkey", "litellm": "LiteLLM"}
MOST_FIRST_BYTE_MS = 1.0
MOST_MEMORY_MB = 300
MOST_GROWTH_RATIO = 1.25

# The most CPU that Outboard may take, as a multiple of another gateway's.
EVERY_WORKLOAD = {"portkey": 1 / 3}
SEARCH = EVERY_WORKLOAD | {"litellm": 1 / 50, "nginx": 7}


def heading(title: str, *columns: str) -> None:
    print()
    row(title, *columns)
    print("|---" + "|--:" * (len(columns) - 1) + "|---|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def cell(figure: Figure) -> str:
    return "fails" if figure.value is None else f"{figure.value:,.2f}" + "†" * figure.lost_citations


def multiple(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio >= 1 else f"1/{1 / ratio:.1f}".removesuffix(".0")


def cpu_targets(workload: str, figures: dict[str, Figure]) -> str:
    ours = figures.get("outboard")
    if ours is None:
        return ""
    if ours.value is None or ours.lost_citations:
        return verdict(False)
    verdicts = []
    for name, most in (SEARCH if workload == "search" else EVERY_WORKLOAD).items():
        if name in figures and (theirs := figures[name].value):
            ratio = ours.value / theirs
            verdicts.append(f"{multiple(ratio)} {TITLES[name]}'s (at most {multiple(most)}): {verdict(ratio <= most)}")
    return "; ".join(verdicts)


def first_byte_target(figures: dict[str, Figure]) -> str:
    ours = figures.get("outboard")
    return "" if ours is None else verdict(ours.value is not None and ours.value < MOST_FIRST_BYTE_MS)
