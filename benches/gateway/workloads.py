"""What the client asks, and the answer that it must get."""

import random
import string
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import streams
from dialects import SAME, Answer
from streams import Json

NAMES = ("short", "search", "deltas", "history")
HISTORY_BYTES = 400_000
MESSAGE_BYTES = 2000


@dataclass
class Workload:
    """Each request starts a new conversation."""

    reply: str
    answer: Answer
    streamed: bool = True
    most_requests: int = 300
    """In one round."""

    def next(self) -> tuple[list[Json], Answer]:
        return [self.question()], self.answer

    def answered(self, text: str) -> None:
        """Takes the gateway's answer to the last request."""

    def question(self) -> Json:
        return {"role": "user", "content": f"Please answer question {uuid4()} with reply={self.reply}."}


class History(Workload):
    """One conversation, to which the client adds each question and each answer."""

    def __init__(self, size: int = HISTORY_BYTES) -> None:
        # Few turns, so that a fast gateway's history does not outgrow a slow one's.
        super().__init__("history", Answer(), most_requests=40)
        words = ["".join(random.choices(string.ascii_lowercase, k=random.randint(2, 9))) for _ in range(5000)]
        self.messages: list[Json] = [
            {"role": role, "content": " ".join(random.choices(words, k=MESSAGE_BYTES // 3))[: MESSAGE_BYTES - 1] + "."}
            for role in ["user", "assistant"] * (size // MESSAGE_BYTES // 2)
        ]

    def next(self) -> tuple[list[Json], Answer]:
        self.messages.append(self.question())
        return self.messages, Answer("".join(streams.receipt(self.messages)))

    def answered(self, text: str) -> None:
        self.messages.append({"role": "assistant", "content": text})


def short_stream(reply: str) -> Workload:
    return Workload(reply, Answer("".join(streams.SHORT)))


def named(name: str, search: Path | None) -> Workload:
    match name:
        case "short":
            return Workload(name, Answer("".join(streams.SHORT)), streamed=False)
        case "search" if search:
            return Workload(name, SAME.read(search.read_bytes(), streamed=True))
        case "deltas":
            return Workload(name, Answer("".join(streams.DELTAS)))
        case "history":
            return History()
    raise ValueError(f"the workload {name} is unknown, or has no recording")
