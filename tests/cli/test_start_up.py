import subprocess
import sys


def packages_loaded_by(*arguments):
    code = (
        "import sys; from stream_hawkes.cli import main; main(standalone_mode=False); "
        "print(*sys.modules, file=sys.stderr)"
    )
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_help_loads_nothing_heavy():
    assert not packages_loaded_by("--help") & {"numpy", "numba", "asyncio", "pyarrow"}


def test_a_forecast_with_its_kernels_cached_loads_only_what_it_needs(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"post_id": "a", "time": 1735732900, "posted_at": 1735732800}')
    packages_loaded_by("forecast", path)
    loaded = packages_loaded_by("forecast", path)
    assert "numba" in loaded
    assert not loaded & {"scipy.linalg", "matplotlib", "pyarrow", "aiohttp", "aiokafka", "redis"}
