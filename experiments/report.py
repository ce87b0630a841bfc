"""Rewrite the tables and plots in docs/ from the results file."""

import argparse
import re
from pathlib import Path

from experiments import distill_table, scripts_table, tables, teaching_tables
from experiments.plots import plot_learning_curves
from experiments.records import RESULTS_PATH, read_records
from experiments.summary import Results

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
PAGES = [
    DOCS_DIRECTORY / "paper.md",
    DOCS_DIRECTORY / "fewer-labels.md",
    DOCS_DIRECTORY / "distilling.md",
    DOCS_DIRECTORY / "scripts.md",
]
SECTIONS = (
    tables.SECTIONS
    | teaching_tables.SECTIONS
    | {"distill": distill_table.format_accuracy_table, "scripts": scripts_table.format_scripts_table}
)
_SECTION = re.compile(r"<!-- (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def render_sections(page: str, results: Results) -> str:
    """Return `page` with the content between each `<!-- name -->` and `<!-- end -->` regenerated."""
    return _SECTION.sub(
        lambda match: f"<!-- {match[1]} -->\n\n{SECTIONS[match[1]](results)}\n\n<!-- end -->", page
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS_PATH)
    path = parser.parse_args().results
    if not path.is_file():
        parser.error(f"{path}: no such file")
    results = Results(read_records(path))
    for page in PAGES:
        page.write_text(render_sections(page.read_text(encoding="utf-8"), results), encoding="utf-8")
    plot_learning_curves(results, DOCS_DIRECTORY / "learning-curves.png")
    teaching_tables.plot_active_learning_curves(results, DOCS_DIRECTORY / "teaching-curves.png")


if __name__ == "__main__":
    main()
