"""Print the score of each method on each table of one suite."""

import argparse
import itertools
import sys

from benches.harness import UnavailableError, format_duration
from benches.real_tables.evaluation import SUITES, Suite, evaluate_suite, summarize_results


def print_row(*values: str) -> None:
    print(f"| {' | '.join(values)} |", flush=True)


def print_report(suite: Suite, method_names: list[str], table_names: list[str]) -> None:
    print(f"{suite.metric}\n")
    print_row("table", *method_names)
    print_row(*["---"] * (1 + len(method_names)))
    results = []
    stream = evaluate_suite(suite, method_names, table_names)
    for row in itertools.batched(stream, len(method_names), strict=True):
        print_row(row[0].table, *(f"{result.score:.3f}" for result in row))
        results += row
    summaries = summarize_results(suite, results).values()
    mean_name = "geometric mean" if suite.is_loss else "mean"
    print_row(mean_name, *(summary.format_score() for summary in summaries))
    print_row("CPU time", *(format_duration(summary.cpu_seconds) for summary in summaries))
    for result in results:
        if result.error:
            print(f"{result.table}, {result.method}: {result.error}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benches.real_tables", description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--methods", nargs="+", default=[], help="default: all but the slowest")
    parser.add_argument("--tables", nargs="+", default=[], help="default: all")
    arguments = parser.parse_args()
    suite = SUITES[arguments.suite]
    try:
        valid_names = {"methods": suite.methods, "tables": suite.list_tables()}
    except UnavailableError as error:
        sys.exit(str(error))
    for option, names in valid_names.items():
        if unknown := set(getattr(arguments, option)) - names.keys():
            parser.error(f"--{option} has {min(unknown)!r}; expected one of {', '.join(names)}")
    method_names = list(dict.fromkeys(arguments.methods)) or suite.default_methods
    print_report(suite, method_names, arguments.tables)


if __name__ == "__main__":
    main()
