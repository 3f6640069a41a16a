"""Many requests at once, with bounded retries, stopping at the first row that cannot be graded."""

import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from itertools import count
from typing import Any

from harness.judges.failures import JudgeError, Throttled, Transient, Unreadable, excerpt
from harness.judges.spec import Judge

Ask = Callable[[Mapping[str, Any]], dict[str, bool]]
LONGEST_WAIT = 30.0


def ask_all(
    ask: Ask, rows: Sequence[Mapping[str, Any]], judge: Judge
) -> Iterator[tuple[int, dict[str, bool]]]:
    """Requests in flight are paid for, so their grades are yielded before a failure or Ctrl-C is raised."""
    stop = threading.Event()
    failures: list[BaseException] = []
    pending: dict[Future[dict[str, bool] | None], int] = {}

    def work(row: Mapping[str, Any]) -> dict[str, bool] | None:
        try:
            return _with_retries(ask, row, judge, stop)
        except Exception as failure:
            failures.append(failure)
            stop.set()
            return None

    def finished() -> Iterator[tuple[int, dict[str, bool]]]:
        for future in as_completed(pending):
            index = pending.pop(future)
            if (verdict := future.result()) is not None:
                yield index, verdict

    with ThreadPoolExecutor(judge.concurrency) as pool:
        try:
            for index, row in enumerate(rows):
                pending[pool.submit(work, row)] = index
            yield from finished()
        except KeyboardInterrupt:
            stop.set()
            yield from finished()
            raise
        finally:
            stop.set()
    if failures:
        raise failures[0]


def _with_retries(
    ask: Ask, row: Mapping[str, Any], judge: Judge, stop: threading.Event
) -> dict[str, bool] | None:
    attempts = count(1)
    while not stop.is_set():
        attempt = next(attempts)
        try:
            return ask(row)
        except Transient as failure:
            # Quotas refill by the minute, so a throttled judge gets longer than one that is down.
            if attempt >= judge.attempts * (2 if isinstance(failure, Throttled) else 1):
                culprit = f" The row: {excerpt(row)}" if isinstance(failure, Unreadable) else ""
                raise JudgeError(f"after {attempt} attempts, {failure}{culprit}") from None
        stop.wait(min(judge.backoff * 2 ** (attempt - 1), LONGEST_WAIT) * random.uniform(0.5, 1))
    return None
