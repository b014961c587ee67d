"""Write the benchmark pages of the manual from the saved results."""

import argparse
import importlib
from pathlib import Path

PAGES = {
    "accuracy": "accuracy.report",
    "neural": "neural.report",
    "learners": "learners.report",
    "study": "neural.study_report",
    "study-tables": "neural.study_tables",
    "cox": "cox.report",
    "lasso": "cox.lasso_report",
    "parametric": "parametric.report",
    "competing": "competing.report",
    "registries": "cox.registry_report",
    "landmarks": "landmarks.report",
    "inference": "inference.report",
    "means": "means.report",
    "evaluation": "evaluation.report",
    "validation": "validation.report",
    "resampling": "resampling.report",
    "growth": "growth.report",
    "tables": "tables.report",
    "serving": "serving.report",
    "files": "files.report",
}
FOLDER = Path(__file__).parents[1] / "docs" / "benchmarks"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", default=PAGES, help=f"any of {list(PAGES)}, or all")
    for name in parser.parse_args().pages:
        report = importlib.import_module(f"benchmarks.{PAGES[name]}")
        (FOLDER / f"{name}.md").write_text(report.page(FOLDER))


if __name__ == "__main__":
    main()
