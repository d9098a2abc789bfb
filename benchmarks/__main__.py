"""Every benchmark, each in a process of its own. They need the `test` and `bench` extras.

python -m benchmarks [NAME ...] [--data FOLDER]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

WEIBO, TWITTER = "weibo.csv.gz", "twitter.csv.gz"
VIDEOS, PYHIP = "youtube.csv.gz", "youtube_pyhip.csv.gz"
MENTIONS, WINDOWS = "mentions.csv.gz", "mentions_windows.csv.gz"
DATA_FILES = (WEIBO, TWITTER, VIDEOS, PYHIP, MENTIONS, WINDOWS)

ARGUMENTS = {
    "local": [WEIBO],
    "worker": ["--forwards", WEIBO],
    "decode": [WEIBO],
    "dashboard": [],
    "series_volumes": [],
    "fit_sehp": [WEIBO, TWITTER],
    "fit_hip": [VIDEOS, PYHIP],
    "accuracy_posts": [WEIBO, TWITTER],
    "breakouts": [WEIBO, TWITTER],
    "accuracy_volumes": [VIDEOS, MENTIONS, "--pyhip", PYHIP],
    "spikes": [MENTIONS, WINDOWS],
}
ALSO_WITHOUT_DATA = {"local", "worker", "decode", "accuracy_posts"}


def run(name: str, data: dict[str, Path]) -> bool:
    """False if it failed."""
    print(f"\n== {name}", flush=True)
    arguments = [data.get(argument, argument) for argument in ARGUMENTS[name]]
    if missing := [argument for argument in arguments if argument in DATA_FILES]:
        skipped = "Its real data is skipped" if name in ALSO_WITHOUT_DATA else "Skipped"
        print(f"{skipped}: it needs --data with {', '.join(map(str, missing))}.", flush=True)
        if name not in ALSO_WITHOUT_DATA:
            return True
        arguments = []
    started = time.monotonic()
    command = [sys.executable, "-m", f"benchmarks.{name}", *arguments]
    failed = subprocess.run(command, cwd=Path(__file__).parent.parent).returncode
    print(f"({'Failed after ' if failed else ''}{time.monotonic() - started:.0f} s)", flush=True)
    return not failed


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ARGUMENTS))
    parser.add_argument("--data", type=Path, metavar="FOLDER", help=", ".join(DATA_FILES))
    options = parser.parse_args()
    if unknown := set(options.names) - set(ARGUMENTS):
        parser.error(f"there is no benchmark {min(unknown)}")
    if options.data and not options.data.is_dir():
        parser.error(f"there is no folder {options.data}")
    found = options.data.resolve().iterdir() if options.data else ()
    data = {path.name: path for path in found if path.name in DATA_FILES}
    if failed := [name for name in options.names or ARGUMENTS if not run(name, data)]:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
