"""Rebuild the shipped correction of volume forecasts.

python tools/volume_networks.py youtube.csv.gz mentions.csv.gz
"""

import argparse
from pathlib import Path

from stream_hawkes.analysis.read_volumes import read_whole_series
from stream_hawkes.analysis.train_volumes import simulated_examples, train_networks
from stream_hawkes.models import volume_network
from stream_hawkes.settings import Settings

SHIPPED = Path(volume_network.__file__).with_name(volume_network.SHIPPED_FILE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", help="series with no missing bins")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    arguments = parser.parse_args()
    series, _ = read_whole_series(arguments.files, Settings())
    arguments.out.write_bytes(volume_network.encode(train_networks(series, simulated_examples())))
    print(f"Wrote {arguments.out} from {len(series):,} series.")


if __name__ == "__main__":
    main()
