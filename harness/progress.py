"""Progress bars for long work. They appear only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

terminal: TextIO | None = None
"""Where bars are drawn, when standard error is captured."""


@contextmanager
def bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function to call once per finished piece of work."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(file=terminal, stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task(label.strip("_").replace("_", " "), total=total)
        yield lambda: progress.advance(task)


def say(text: str) -> None:
    """Tell the user something that should not wait for the end of a long run."""
    print(text, file=terminal or sys.stderr, flush=True)
