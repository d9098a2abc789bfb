"""Rebuild the shipped starting model from cascade files, one per platform.

python tools/build_starting_model.py weibo.csv.gz twitter.csv.gz
"""

import argparse
from pathlib import Path

from stream_hawkes.analysis.train import general_start
from stream_hawkes.runtime.starting_model import save_starting_model

SHIPPED = Path(__file__).parents[1] / "stream_hawkes/models/starting_model.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    names = ", ".join(path.name for path in arguments.files)
    about = f"Trained on {names} and simulated posts. docs/adaptive.md credits the data."
    save_starting_model(general_start(arguments.files), arguments.out, about)


if __name__ == "__main__":
    main()
