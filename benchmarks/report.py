"""Write the benchmark pages of the manual from the saved results."""

import argparse
import importlib
from pathlib import Path

AREAS = ("cox", "neural", "evaluation")
PAGES = Path(__file__).parents[1] / "docs" / "benchmarks"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", nargs="*", default=AREAS, help=f"any of {AREAS}; default: all")
    PAGES.mkdir(exist_ok=True)
    for area in parser.parse_args().areas:
        report = importlib.import_module(f"benchmarks.{area}.report")
        (PAGES / f"{area}.md").write_text(report.page())
        report.figures(PAGES)


if __name__ == "__main__":
    main()
