"""Write the report on a real table with text and missing values.

Usage: python examples/demo.py [output.html]
"""

import sys
from pathlib import Path

import polars as pl

import projpursuit as pp


def write_report(output_path: str) -> None:
    report = pp.create_report(pl.read_csv(Path(__file__).with_name("penguins.csv")))
    report.show()
    report.save(output_path)
    print(f"Saved {output_path}")


if __name__ == "__main__":
    write_report(sys.argv[1] if len(sys.argv) > 1 else "demo.html")
