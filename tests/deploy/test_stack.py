import subprocess
import sys

import pytest
import redis

from tests.servers import SCRIPT, Stack


def keys(stack):
    with redis.Redis.from_url(stack.redis) as client:
        return sorted(client.keys())


def write(stack, key):
    with redis.Redis.from_url(stack.redis) as client:
        client.set(key, 1)


def test_a_restart_keeps_what_was_saved_and_up_starts_empty(tmp_path):
    with Stack(tmp_path, "redis") as stack:
        write(stack, "saved")
        stack.stop_saving_redis()
        write(stack, "lost")
        stack.restart("redis", "kill")
        assert keys(stack) == [b"saved"]
        with Stack(tmp_path, "redis") as again:
            assert keys(again) == []


def test_down_ends_and_deletes_only_its_own(tmp_path):
    with Stack(tmp_path / "kept", "redis") as kept:
        with Stack(tmp_path, "redis") as ended:
            write(kept, "key")
        with pytest.raises(redis.ConnectionError):
            keys(ended)
        assert keys(kept) == [b"key"]
        assert [path.name for path in tmp_path.iterdir()] == ["kept"]


def test_down_ignores_a_process_that_took_over_a_dead_servers_id(tmp_path):
    command = [sys.executable, "-c", "input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as bystander:
        with Stack(tmp_path, "redis") as stack:
            stack.run("kill", "redis")
            (tmp_path / "redis.stack" / "pid").write_text(str(bystander.pid))
        bystander.communicate(b"\n")
    assert bystander.returncode == 0


def test_a_missing_program_is_named(tmp_path):
    places = dict.fromkeys(("PATH", "XDG_CACHE_HOME", "STREAM_HAWKES_STACK"), str(tmp_path))
    done = subprocess.run(
        [sys.executable, SCRIPT, "up"], env=places, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "")
    assert "needs redis-server" in done.stderr
