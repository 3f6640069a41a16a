"""Runs every `bench_*.py` module here, and merges its ratios into reports/bench.json.

A module needs one function, `run(options: Options) -> dict[str, float]`.
"""

import importlib
import json
import pkgutil
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import get_args

from benchmarks.subject import SHAPES, Options
from harness.engine.checkpoint import Dtype
from harness.errors import PaperspecError


def main(arguments: list[str] | None = None) -> None:
    modules = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    known = [name.removeprefix("bench_") for name in modules if name.startswith("bench_")]
    parser = ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=known, help="one benchmark; repeatable")
    parser.add_argument("--out", type=Path, default=Path("reports/bench.json"))
    parser.add_argument("--model", help=f"hub id, folder, or random weights shaped as {', '.join(SHAPES)}")
    parser.add_argument("--dtype", choices=get_args(Dtype))
    parser.add_argument("--device")
    parser.add_argument("--samples", type=int, help="rows for each vector")
    parser.add_argument("--seeds", type=int)
    parser.add_argument("--prompt-tokens", type=int)
    parser.add_argument("--new-tokens", type=int)
    parser.add_argument("--loop-calls", type=int, help="calls of the paper's loop to time for each condition")
    parser.add_argument("--batched-rows", type=int, nargs="+", help="sizes of batched generate to try")
    given = vars(parser.parse_args(arguments))
    names, out = given.pop("only") or known, given.pop("out")
    options = Options(**{name: value for name, value in given.items() if value is not None})

    for name in names:
        measured = importlib.import_module(f"benchmarks.bench_{name}").run(options)
        ratios = {key + options.suffix: round(ratio, 2) for key, ratio in measured.items()}
        for key, ratio in ratios.items():
            print(f"{key}: {ratio}x")
        earlier = json.loads(out.read_text(encoding="utf-8")) if out.exists() else {}
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(json.dumps(earlier | ratios, indent=2, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except PaperspecError as error:
        sys.exit(str(error))
