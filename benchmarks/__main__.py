"""Run a suite of benchmarks and print its tables as Markdown."""

import argparse
import importlib
import pkgutil
import sys

from benchmarks.results import Result, Table, summary


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suite", choices=["accuracy", "speed", "scale"])
    parser.add_argument("parts", nargs="*", help="modules of the suite (default: all)")
    parser.add_argument("--runs", type=int, default=3, help="seeds or repeats (default: 3)")
    arguments = parser.parse_args()
    suite = importlib.import_module(f"benchmarks.{arguments.suite}")
    parts = arguments.parts or [module.name for module in pkgutil.iter_modules(suite.__path__)]
    found = []
    for part in parts:
        for each in importlib.import_module(f"{suite.__name__}.{part}").measure(arguments.runs):
            print(each, file=sys.stderr, flush=True)
            found.append(each)
    tables = [summary(each for each in found if isinstance(each, Result))]
    tables += [each for each in found if isinstance(each, Table)]
    print("\n".join(table.markdown() for table in tables))


if __name__ == "__main__":
    main()
