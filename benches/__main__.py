"""Compare projpursuit with its peers: `python -m benches [suite[.benchmark] ...]`.

A suite is a module of `benches/suites`. Each of its `benchmark_NAME` functions yields report rows,
and is selected by `suite.NAME`.
"""

import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator

from benches import suites
from benches.harness import REPORT_HEADER, ReportRow, UnavailableError, format_row

PREFIX = "benchmark_"


def list_benchmarks(suite_name: str) -> dict[str, Callable[[], Iterator[ReportRow]]]:
    """Return a suite's benchmarks by name, in the order of their definitions."""
    members = vars(importlib.import_module(f"{suites.__name__}.{suite_name}")).items()
    return {name.removeprefix(PREFIX): value for name, value in members if name.startswith(PREFIX)}


def main(selectors: list[str]) -> None:
    suite_names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    for selector in selectors or suite_names:
        suite_name, _, benchmark_name = selector.partition(".")
        if suite_name not in suite_names:
            sys.exit(f"unknown suite {suite_name!r}; expected one of {', '.join(suite_names)}")
        benchmarks = list_benchmarks(suite_name)
        if benchmark_name and benchmark_name not in benchmarks:
            sys.exit(f"unknown benchmark {selector!r}; {suite_name} has {', '.join(benchmarks)}")
        print(f"\n## {selector}\n\n{REPORT_HEADER}", flush=True)
        for name in [benchmark_name] if benchmark_name else benchmarks:
            try:
                for row in benchmarks[name]():
                    print(format_row(row), flush=True)
            except UnavailableError as error:
                print(f"| {name}: not run, {error} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
