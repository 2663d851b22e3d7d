"""The Python shim, with real HTTP clients and a scripted treetop."""

import gzip
import json
import socket
import ssl
import subprocess
import threading
from pathlib import Path

import pytest
import trustme

import treetop_capture
from tests.support.cli import eventually
from tests.support.scripted_treetop import PYTHON, ScriptedTreetop
from tests.support.upstream import Answer

HTTP_CLIENTS = (Path(__file__).parent / "python_programs/http_clients.py").read_text()
CLIENTS = ["httpx", "httpx:async", "httpx2", "httpx2:async", "aiohttp", "httpx2:over-aiohttp"]
REFUSAL = {"status": 402, "headers": {"content-type": "application/json"}, "body": "spent"}
ENDED = {"cancelled": False, "error": None}
CANCELLED = {"cancelled": True, "error": None}


@pytest.fixture
def treetop():
    with ScriptedTreetop() as scripted:
        yield scripted


@pytest.fixture
def url(upstream):
    return f"{upstream.url}/v1/chat/completions?key=s3cret"


@pytest.fixture
def silence():
    """Return an event that a mock can wait for, and that is set only when the test is over."""
    event = threading.Event()
    yield event
    event.set()


def broken_stream():
    yield b"half"
    raise ConnectionAbortedError


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_gets_what_it_gets_alone_and_each_call_is_copied_once(
    treetop, upstream, url, client
):
    def answers():
        zipped = {"content-encoding": "gzip", "set-cookie": "id=s3cret"}
        return [
            Answer([b"one ", b"two"]),
            Answer([gzip.compress(b"zipped")], headers=zipped),
            Answer([b"slow down"], status=429),
            Answer(broken_stream()),
            Answer([b"stored"]),
        ]

    urls = [url] * 4 + [f"{upstream.url}/v1/files"]
    upstream.queue = answers() + answers()
    watched = treetop.run(HTTP_CLIENTS, client, *urls)
    alone = subprocess.check_output([PYTHON, "program.py", client, *urls], text=True)

    assert watched == alone.splitlines()
    assert upstream.requests[:5] == upstream.requests[5:]
    plain, zipped, limited, broken = treetop.finished(4)
    assert plain.json(b"B")["path"] == "/v1/chat/completions"
    assert plain.json(b"B")["headers"] == {"x-treetop-agent": "scout"}
    assert plain.joined(b"Q") == upstream.requests[0].body
    assert (plain.joined(b"D"), plain.json(b"Z")) == (b"one two", ENDED)
    is_zipped = "content-encoding" in zipped.json(b"H")["headers"]
    assert (gzip.decompress(zipped.joined(b"D")) if is_zipped else zipped.joined(b"D")) == b"zipped"
    assert limited.json(b"H")["status"] == 429
    assert broken.json(b"Z")["error"]
    assert "s3cret" not in str([copy.frames for copy in treetop.copies])


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_obeys_stops_and_refusals(treetop, upstream, url, client, silence):
    def fall_silent():
        yield b"start"
        silence.wait()

    def answer(request):
        if len(upstream.requests) == 1:
            silence.wait()
        return Answer(fall_silent() if len(upstream.requests) == 2 else [b"fine"])

    def judge(copy):
        copy.send(b"?", "an unknown frame")
        if len(treetop.copies) == 3:
            copy.send(b"R", REFUSAL)
        else:
            copy.send(b"G")

    upstream.answer = answer
    treetop.judge = judge
    with treetop.started(HTTP_CLIENTS, client, *[url] * 4) as program:
        eventually(lambda: upstream.requests)
        treetop.copies[0].send(b"X")
        eventually(lambda: len(treetop.copies) == 2 and treetop.copies[1].joined(b"D"))
        treetop.copies[1].send(b"X")

    before_headers, in_stream, refused, allowed = program.output.splitlines()
    assert before_headers.endswith("Error treetop stopped this call.")
    assert in_stream.endswith("Error treetop stopped this call.")
    assert (refused, allowed) == ("402 spent", "200 fine")
    assert len(upstream.requests) == 3
    assert [copy.json(b"Z") for copy in treetop.finished(4)[:2]] == [CANCELLED] * 2


def test_a_refusal_that_comes_late_stops_the_call(treetop, upstream, url, silence):
    treetop.judge = lambda copy: None
    upstream.answer = lambda request: silence.wait()
    with treetop.started(HTTP_CLIENTS, "httpx", url) as program:
        eventually(lambda: upstream.requests and treetop.copies)
        treetop.copies[0].send(b"R", REFUSAL)
    assert program.output == "ReadError treetop stopped this call.\n"


def test_a_program_can_cancel_close_or_drop_its_calls(treetop, upstream, url, silence):
    def fall_silent():
        yield b"start"
        silence.wait()

    upstream.answer = lambda request: Answer(fall_silent())
    program = """
        import asyncio, sys, aiohttp, httpx

        async def read_with_aiohttp():
            async with aiohttp.ClientSession() as session, session.post(sys.argv[1]) as response:
                await response.read()

        async def main():
            async with httpx.AsyncClient() as client:
                for call in (client.post(sys.argv[1]), read_with_aiohttp()):
                    try:
                        await asyncio.wait_for(call, 0.3)
                    except asyncio.TimeoutError:
                        print("timed out")

        asyncio.run(main())
        with httpx.stream("POST", sys.argv[1]) as response:
            print(next(response.iter_text()))
    """
    assert treetop.run(program, url) == ["timed out", "timed out", "start"]
    assert [copy.json(b"Z") for copy in treetop.finished(3)] == [CANCELLED] * 3


def test_connections_are_reused_and_nothing_is_left_running(treetop, url):
    program = """
        import sys, threading, time, httpx
        with httpx.Client() as client:
            streams = [client.post(sys.argv[1]).extensions["network_stream"] for _ in range(3)]
        print(len(set(streams)))
        while threading.active_count() > 1:
            time.sleep(0.01)
    """
    assert treetop.run(program, url) == ["1"]


def test_a_frozen_treetop_costs_one_pause_and_bounded_memory(treetop, upstream, url):
    treetop.reads.clear()
    upstream.answer = lambda request: Answer([b"x" * 2**20] * 30)
    program = """
        import os, sys, httpx
        from treetop_capture import _call, _link
        pauses = []
        wait = _call.Call.wait_for_verdict
        _call.Call.wait_for_verdict = lambda call: (pauses.append(call.patience_s()), wait(call))
        print([len(httpx.post(sys.argv[1]).content) // 2**20 for _ in range(3)], pauses)
        print(_link._courier.backlog_bytes() <= 64 * 2**20)
    """
    assert treetop.run(program, url) == ["[30, 30, 30] [0.5, 0.0, 0.0]", "True"]


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_are_copied_whole_under_their_own_names(treetop, upstream, url, method):
    upstream.answer = lambda request: Answer([b"x" * 2**20] * 8)
    program = """
        import multiprocessing, sys, warnings, httpx

        def call():
            httpx.post(sys.argv[1])

        if __name__ == "__main__":
            warnings.simplefilter("ignore", DeprecationWarning)
            with httpx.stream("POST", sys.argv[1]) as open_response:
                child = multiprocessing.get_context(sys.argv[2]).Process(target=call, name="kid")
                child.start()
                child.join()
                open_response.read()
    """
    treetop.run(program, url, method)
    parent, child = treetop.finished(2)
    for copy in (parent, child):
        assert (len(copy.joined(b"D")), copy.json(b"Z")) == (8 * 2**20, ENDED)
    assert child.json(b"B")["name"]["label"] == "kid"
    assert child.json(b"B")["name"]["id"] != parent.json(b"B")["name"]["id"]


def test_the_copies_do_not_use_up_the_programs_files(treetop, upstream, url):
    everyone_has_called = threading.Barrier(40)
    upstream.answer = lambda request: Answer([b"%d" % everyone_has_called.wait()])
    program = """
        import asyncio, resource, sys, httpx
        resource.setrlimit(resource.RLIMIT_NOFILE, (56, 1024))

        async def main():
            async with httpx.AsyncClient(timeout=None) as client:
                await asyncio.gather(*(client.post(sys.argv[1]) for _ in range(40)))

        asyncio.run(main())
        print(*resource.getrlimit(resource.RLIMIT_NOFILE))
    """
    assert treetop.run(program, url) == ["56 1024"]
    assert [copy.json(b"Z") for copy in treetop.finished(40)] == [ENDED] * 40


def test_more_calls_than_the_program_may_open_files_are_copied(treetop, url):
    program = """
        import asyncio, resource, sys, httpx
        resource.setrlimit(resource.RLIMIT_NOFILE, (32, 1024))

        async def main():
            limits = httpx.Limits(max_connections=2)
            async with httpx.AsyncClient(timeout=None, limits=limits) as client:
                await asyncio.gather(*(client.post(sys.argv[1]) for _ in range(80)))

        asyncio.run(main())
    """
    treetop.run(program, url)
    assert [copy.json(b"Z") for copy in treetop.finished(80)] == [ENDED] * 80


def test_a_changed_library_is_left_alone_and_named(treetop):
    Path("httpx.py").write_text("__version__ = '9.0'\nclass Client: pass")
    assert treetop.run("import httpx; print(httpx.Client.__name__)") == ["Client"]
    assert treetop.finished(1)[0].json(b"W") == {"library": "httpx", "version": "9.0"}


def test_httpx2_standing_in_for_httpx_is_copied_once(treetop, url):
    treetop.run(f"import httpx2; httpx2.alias_httpx(); import httpx; httpx.post({url!r})")
    assert treetop.finished(1)[0].json(b"Z") == ENDED


def test_the_programs_own_sitecustomize_runs_once_and_no_library_is_imported(treetop, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('customized')")
    program = """
        import sys, sitecustomize
        print(sitecustomize.__file__)
        print([name for name in ("httpx", "aiohttp", "asyncio", "treetop") if name in sys.modules])
    """
    lines = treetop.run(program, PYTHONPATH=str(tmp_path))
    assert lines == ["customized", str(tmp_path / "sitecustomize.py"), "[]"]


def test_the_folder_on_the_path_holds_only_sitecustomize_and_is_added_once():
    variables = treetop_capture.environment({"PYTHONPATH": "mine"})
    folder, mine = variables["PYTHONPATH"].split(":")
    assert mine == "mine"
    assert {path.name for path in Path(folder).iterdir()} - {"__pycache__"} == {"sitecustomize.py"}
    assert treetop_capture.environment(variables) == variables


def test_a_mock_transport_is_copied(treetop):
    program = """
        import httpx
        transport = httpx.MockTransport(lambda request: httpx.Response(200, json={"a": 1}))
        print(httpx.Client(transport=transport).post("http://mock/completions").json())
    """
    assert treetop.run(program) == ["{'a': 1}"]
    assert json.loads(treetop.finished(1)[0].joined(b"D")) == {"a": 1}


def test_a_call_that_is_made_as_the_program_exits_is_copied(treetop, url):
    treetop.run(f"import atexit, httpx; atexit.register(httpx.post, {url!r})")
    assert treetop.finished(1)[0].json(b"Z") == ENDED


@pytest.mark.parametrize("client", ["httpx", "httpx:async", "aiohttp"])
def test_a_stop_hangs_up_a_silent_tls_connection(treetop, client):
    authority = trustme.CA()
    authority.cert_pem.write_to_path("ca.pem")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with context.wrap_socket(socket.create_server(("127.0.0.1", 0)), server_side=True) as server:
        url = f"https://127.0.0.1:{server.getsockname()[1]}/completions"
        # aiohttp closes TLS in the background, and warns if the program exits before that is done.
        source = (
            "import warnings; warnings.simplefilter('ignore', ResourceWarning)\n" + HTTP_CLIENTS
        )
        with treetop.started(source, client, url, SSL_CERT_FILE="ca.pem") as program:
            connection, _ = server.accept()
            with connection:
                assert connection.recv(4) == b"POST"
                treetop.copies[0].send(b"X")
                while connection.recv(4096):
                    pass
    assert program.output.endswith("Error treetop stopped this call.\n")
