"""What the shim adds to the start of Node, and to each chunk of a response."""

import json
import os
import shutil
import subprocess
import time
from statistics import median

from tests.benchmarks.bench import TREETOP, at, report
from tests.support.exchanges import exchange
from tests.support.upstream import Answer, Upstream
from treetop_plugins.capture import node_shim
from treetop_plugins.capture.shim_server.protocol import (
    MODEL_PATHS,
    PATHS_VARIABLE,
    SOCKET_VARIABLE,
)

STARTS = 21
CHUNKS = 500
CHUNKS_PER_S = 100
_MADE = exchange("chat", ["word @%d@"], output=CHUNKS)
# Each chunk holds the time at which it was sent. This program prints how late each one came.
_CLIENT = r"""
async function main(url, body) {
  const response = await fetch(url, { method: "POST", body });
  const delays = [];
  for await (const chunk of response.body) {
    const arrived = process.hrtime.bigint();
    for (const [, sent] of Buffer.from(chunk).toString().matchAll(/@(\d+)@/g)) {
      delays.push(Number(arrived - BigInt(sent)) / 1e6);
    }
  }
  console.log(JSON.stringify(delays));
}
main(...process.argv.slice(1));
"""


def run(bench):
    if not shutil.which("node"):
        print("| the Node shim | Node is not installed | | |")
        return
    _measure_start()
    _measure_chunks()


def _measure_start():
    # The shim connects only when the program calls a model, so nothing has to listen.
    variables = {SOCKET_VARIABLE: "unused", PATHS_VARIABLE: MODEL_PATHS}
    with_shim = os.environ | node_shim.environment({}) | variables
    added = median(_start_ms(with_shim) - _start_ms(os.environ) for _ in range(STARTS))
    report("what the shim adds to Node's start", f"{added:.0f} ms", "50 ms", added < 50)


def _start_ms(env):
    began = time.perf_counter()
    subprocess.run(["node", "--eval", "0"], env=env, check=True)
    return 1000 * (time.perf_counter() - began)


def _measure_chunks():
    with Upstream(lambda request: Answer(_stamped_chunks())) as upstream:
        client = ["node", "--eval", _CLIENT, upstream.url + _MADE.path, json.dumps(_MADE.request)]
        alone = _delays_ms(client)
        captured = _delays_ms([*TREETOP, "capture", "--", *client])
    added = median(captured) - median(alone)
    added_p99 = at(captured, 99) - at(alone, 99)
    figure = f"median {added:.2f} ms, p99 {added_p99:.1f} ms"
    report("what the shim adds to a chunk in Node", figure, "median 1 ms", added < 1)


def _stamped_chunks():
    word, *ending = _MADE.chunks
    for _ in range(CHUNKS):
        time.sleep(1 / CHUNKS_PER_S)
        yield word % time.monotonic_ns()
    yield from ending


def _delays_ms(command):
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
