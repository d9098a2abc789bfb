"""`stream-hawkes`, with a fault that is armed by writing its name to the file in $FAULT_FILE.

The fault strikes once, most at the next commit that has forecasts, and the file is then removed.
"""

import asyncio
import os
import re
import signal
import threading
from pathlib import Path

import faust
from redis.exceptions import ConnectionError

from stream_hawkes.cli import main
from stream_hawkes.runtime.sender import Sender
from stream_hawkes.stores import redis as redis_store

FAULT_FILE = Path(os.environ["FAULT_FILE"])


def strikes(fault):
    if not (FAULT_FILE.exists() and FAULT_FILE.read_text() == fault):
        return False
    FAULT_FILE.unlink()
    return True


def die_if(fault):
    if strikes(fault):
        os.kill(os.getpid(), signal.SIGKILL)


real_commit, real_send = redis_store.RedisStore.commit, Sender.send


async def commit(store, fence, changes):
    if "forecasts" not in changes:
        return await real_commit(store, fence, changes)
    die_if("kill before commit")
    if strikes("freeze"):
        os.kill(os.getpid(), signal.SIGSTOP)
    if strikes("freeze and die"):
        os.kill(os.getpid(), signal.SIGSTOP)
        try:
            await real_commit(store, fence, changes)
        finally:
            os.kill(os.getpid(), signal.SIGKILL)
    after = await real_commit(store, fence, changes)
    die_if("kill after commit")
    if strikes("lose reply"):
        raise ConnectionError("the reply was lost")
    return after


async def send(sender, parcels, *rest):
    if any(parcel.role == "forecasts" for parcel in parcels) and strikes("kill while sending"):
        await real_send(sender, parcels[: len(parcels) // 2], *rest)
        os.kill(os.getpid(), signal.SIGKILL)
    ends = await real_send(sender, parcels, *rest)
    die_if("kill after sending")
    return ends


real_assigned, real_stop = faust.App._on_partitions_assigned, faust.App.on_stop


async def assigned(app, *arguments):
    if strikes("stop while joining"):
        os.kill(os.getpid(), signal.SIGTERM)
        while not app.should_stop:
            await asyncio.sleep(0)
    await real_assigned(app, *arguments)


async def on_stop(app):
    if strikes("hang while closing"):
        threading.Event().wait()
    await asyncio.sleep(0.2)  # a rebalance that is under way goes first
    await real_stop(app)


redis_store.RedisStore.commit, Sender.send = commit, send
faust.App._on_partitions_assigned, faust.App.on_stop = assigned, on_stop
if os.environ.get("WITHOUT_FENCING"):
    redis_store._COMMIT = re.sub(r"return '(fenced|damaged ).*end", "end", redis_store._COMMIT)
main()
