"""The delay that the tap adds to a chunk, with 100 streams of 50 chunks a second."""

import asyncio
import json
import re
import time
from statistics import median

from tests.benchmarks.bench import at, cpu_s, memory_mb, report
from tests.benchmarks.live import opened
from tests.support.cli import server, snapshot
from tests.support.exchanges import exchange

STREAMS = 100
CHUNKS_PER_S = 50
SECONDS = 10
_STAMP = re.compile(rb"@(\d+)@")
_MADE = exchange("chat", ["word @%d@"], output=CHUNKS_PER_S * SECONDS)


def run(bench):
    asyncio.run(_measure(bench))


async def _measure(bench):
    async with await asyncio.start_server(_upstream, "127.0.0.1", 0, backlog=STREAMS) as upstream:
        port = upstream.sockets[0].getsockname()[1]
        direct = await _delays_ms(port)
        log = bench.fresh("tap") / "tap.treetop.jsonl"
        with server("tap", "--upstream", f"http://127.0.0.1:{port}", "--log", log) as (
            process,
            url,
        ):
            tap_port = int(url.rpartition(":")[2])
            spent = cpu_s(process.pid)
            tapped = await _delays_ms(tap_port)
            percent = 100 * (cpu_s(process.pid) - spent) / (SECONDS + 1)
            peak_mb = memory_mb(process.pid)
            with opened(log.parent, log) as monitor:
                asyncio.get_running_loop().call_later(SECONDS / 2, monitor.process.kill)
                survived = await _delays_ms(tap_port)
            await asyncio.sleep(0.5)
    added = median(tapped) - median(direct)
    added_p99 = at(tapped, 99) - at(direct, 99)
    figure = (
        f"median {added:.1f} ms, p99 {added_p99:.0f} ms; {peak_mb:.0f} MB, {percent:.0f}% of a core"
    )
    report(
        "the tap's delay to a chunk",
        figure,
        "5 ms, 50 ms, 150 MB",
        added <= 5 and added_p99 <= 50 and peak_mb < 150,
    )
    whole = len(survived) == len(direct) and snapshot(log)["totals"]["calls"] == 2 * STREAMS
    report(
        "chunks that arrive while the monitor is killed",
        f"{len(survived):,} of {len(direct):,}",
        "all",
        whole,
    )


async def _upstream(reader, writer):
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
    writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n")
    began = time.monotonic()
    word, *ending = _MADE.chunks
    for number in range(CHUNKS_PER_S * SECONDS):
        await asyncio.sleep(began + number / CHUNKS_PER_S - time.monotonic())
        chunk = word % time.monotonic_ns()
        writer.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
    writer.write(b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (*ending, b"")))
    writer.close()


async def _delays_ms(port):
    streams = await asyncio.gather(*(_stream(port, number / STREAMS) for number in range(STREAMS)))
    return [delay for stream in streams for delay in stream]


async def _stream(port, after_s):
    await asyncio.sleep(after_s * 1.013)  # or all chunks would be due at two moments
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    body = json.dumps(_MADE.request).encode()
    head = (
        f"POST {_MADE.path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n"
        f"content-length: {len(body)}\r\n\r\n"
    )
    writer.write(head.encode() + body)
    delays = []
    while data := await reader.read(2**16):
        delays += [(time.monotonic_ns() - int(stamp)) / 1e6 for stamp in _STAMP.findall(data)]
    writer.close()
    return delays
