"""What the Python shim adds to a program's start, and to each chunk that the program reads."""

import json
import subprocess
import sys
import time
from statistics import median

from tests.benchmarks.bench import TREETOP, report
from tests.support.exchanges import exchange
from tests.support.upstream import Answer, Upstream

CHUNKS = 1000
CHUNKS_PER_S = 500
STARTS = 15
CLIENTS = ("httpx", "httpx-async", "aiohttp")

# This prints the least time that a Python takes to start and import a client, in milliseconds.
_TIME_STARTS = f"""
import os, subprocess, sys, time
def start_ms(env):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import asyncio, httpx"], env=env, check=True)
    return (time.perf_counter() - began) * 1000
alone = dict(os.environ, PYTHONPATH="")
pairs = [(start_ms(alone), start_ms(os.environ)) for _ in range({STARTS})]
print([min(times) for times in zip(*pairs)])
"""

# This prints each stamped chunk's delay, in milliseconds.
_TIME_CHUNKS = r"""
import asyncio, re, sys, time, aiohttp, httpx
client, url = sys.argv[1:]
delays = []
def note(chunk):
    now = time.monotonic_ns()
    delays.extend((now - int(stamp)) / 1e6 for stamp in re.findall(rb"@(\d+)@", chunk))
async def with_httpx():
    async with httpx.AsyncClient() as session, session.stream("POST", url, json={}) as response:
        async for chunk in response.aiter_bytes():
            note(chunk)
async def with_aiohttp():
    async with aiohttp.ClientSession() as session, session.post(url, json={}) as response:
        async for chunk in response.content.iter_any():
            note(chunk)
if client == "httpx":
    with httpx.stream("POST", url, json={}) as response:
        for chunk in response.iter_bytes():
            note(chunk)
else:
    asyncio.run(with_aiohttp() if client == "aiohttp" else with_httpx())
print(delays)
"""


def run(bench):
    alone_ms, captured_ms = _printed(_captured(_TIME_STARTS))
    added_ms = captured_ms - alone_ms
    report("the Python shim's delay to a start", f"{added_ms:.0f} ms", "50 ms", added_ms < 50)

    with Upstream(lambda request: Answer(_stamped_chunks())) as upstream:
        for client in CLIENTS:
            program = [_TIME_CHUNKS, client, f"{upstream.url}/v1/chat/completions"]
            alone = _printed([sys.executable, "-c", *program])
            captured = _printed(_captured(*program))
            added_ms = median(captured) - median(alone)
            measure = f"the Python shim's delay to a chunk, with {client}"
            report(measure, f"median {added_ms:.2f} ms", "1 ms", added_ms < 1)


def _captured(*program):
    return [*TREETOP, "capture", "--", sys.executable, "-c", *program]


def _printed(command):
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def _stamped_chunks():
    word, *ending = exchange("chat", ["word @%d@"], output=CHUNKS).chunks
    for _ in range(CHUNKS):
        time.sleep(1 / CHUNKS_PER_S)
        yield word % time.monotonic_ns()
    yield from ending
