"""Writes Claude Code logs of any size, shaped like real ones, and knows their true totals."""

import json
import os
import time
import uuid
from collections import Counter
from datetime import UTC, datetime
from random import Random

MODELS = {"opus": "claude-opus-4-6", "sonnet": "claude-sonnet-4-6", "haiku": "claude-haiku-4-5"}
_WORDS = 'def return self import "ok" path\n    assert value tests/unit → {} the of\n'.split(" ")  # noqa: SIM905
_FILLER = " ".join(Random(0).choices(_WORDS, k=200_000))
_WAVE = 8


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class Transcript:
    """The log of one agent. Its rows wait in memory, timed by `clock`, until `flush` dates them."""

    def __init__(self, random, path, head, model, clock):
        self.random = random
        self.path = path
        self.head = head
        self.model = model
        self.clock = clock
        self.rows = []
        self.totals = Counter(agents=1)
        self.size = 0
        self._cached = 0
        self._fresh = random.randint(12_000, 22_000)
        self._last = None

    @classmethod
    def session(cls, random, home, cwd, name=None):
        """Begin a session with a prompt, or with `name` resume the session that has that id."""
        name = name or str(uuid.UUID(int=random.getrandbits(128), version=4))
        head = {
            "isSidechain": False,
            "userType": "external",
            "entrypoint": "cli",
            "cwd": cwd,
            "sessionId": name,
        }
        path = home / ".claude/projects" / cwd.replace("/", "-") / f"{name}.jsonl"
        root = cls(
            random, path, head | {"version": "2.1.358", "gitBranch": "main"}, MODELS["opus"], 0.0
        )
        root._add("user", {"role": "user", "content": "Fix the failing tests, in parallel."})
        return root

    def respond(self, tools):
        """One response: a line for each content block, all with one message id."""
        random = self.random
        output = min(30_000, 40 + int(random.lognormvariate(5.6, 1.1)))
        thinking = int(output * random.uniform(0.1, 0.8)) if random.random() < 0.6 else 0
        usage = self._usage(output, thinking)
        request = self._uuid()
        thought = {"type": "thinking", "thinking": "", "signature": self._hex(600)}
        blocks = [thought] if thinking else []
        blocks += [{"type": "text", "text": self._text(150)}, *tools]
        who = {
            key: self.head[key] for key in ("sessionId", "agentId", "version") if key in self.head
        }
        params = {"model": self.model, "max_tokens": 65_536, "thinking": {"type": "adaptive"}}
        self._log({"type": "api-request", **who, "id": request, "params": params})
        message = {
            "model": self.model,
            "id": f"msg_01{self._hex(22)}",
            "type": "message",
            "role": "assistant",
        }
        ending = {"stop_reason": "tool_use" if tools else "end_turn", "usage": usage}
        about = {
            "requestId": f"req_01{self._hex(22)}",
            "requestRef": request,
            "requestedModel": self.model,
        }
        self.clock += random.uniform(0.6, 2.5)
        for block in blocks:
            self.clock += output / 70 / len(blocks)
            self._add("assistant", message | {"content": [block]} | ending, **about)

    def step(self):
        """One response that calls a tool, and the result of that tool."""
        tool = self._tool("Bash", command=f"pytest tests/test_{self._hex(4)}.py")
        self.respond([tool])
        self.clock += min(120, self.random.lognormvariate(-0.5, 1.4))
        text = self._text(900, sigma=1.7)  # mostly 1 kB, now and then 400 kB
        self.result(tool, text, stdout=text, stderr="", interrupted=False)

    def work(self, size):
        """Take steps until the log has this many bytes."""
        while self.size < size:
            self.step()

    def result(self, tool, text, **detail):
        self._fresh += min(25_000, len(text) // 4)
        block = {"tool_use_id": tool["id"], "type": "tool_result", "content": text}
        self._add("user", {"role": "user", "content": [block]}, toolUseResult=detail)

    def delegate(self, labels):
        """Each spawning tool call, with its subagent's transcript."""
        tools = [
            self._tool(
                "Agent",
                description=label,
                prompt=self._text(600, 0.5),
                model=self.random.choice(list(MODELS)),
            )
            for label in labels
        ]
        self.respond(tools)
        return [(tool, self._spawn(tool)) for tool in tools]

    def flush(self, epoch):
        """Write the waiting rows, with `clock` counted from `epoch`."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", encoding="utf-8") as file:
            for at, row in self.rows:
                when = datetime.fromtimestamp(epoch + at, UTC).isoformat(timespec="milliseconds")
                file.write(dumps(row | {"timestamp": when.replace("+00:00", "Z")}) + "\n")
        self.rows.clear()

    def flush_now(self):
        """Write the waiting rows as if they had all just happened, a millisecond apart."""
        self.rows = [(at / 1000, row) for at, (_, row) in enumerate(self.rows, -len(self.rows))]
        self.flush(time.time())

    def _usage(self, output, thinking):
        if self._cached + self._fresh > 170_000:  # compacted
            self._cached = 0
            self._fresh = self.random.randint(20_000, 35_000)
        plain = self.random.randint(1, 9)
        read = self._cached
        write = self._fresh
        self._cached = read + write
        self._fresh = output
        self.totals.update(
            calls=1, input=plain + read + write, cache_read=read, cache_write=write, output=output
        )
        short = write if self.head["isSidechain"] else 0
        counts = {
            "input_tokens": plain,
            "cache_creation_input_tokens": write,
            "cache_read_input_tokens": read,
        }
        counts["cache_creation"] = {
            "ephemeral_5m_input_tokens": short,
            "ephemeral_1h_input_tokens": write - short,
        }
        counts["output_tokens"] = output
        details = {
            "service_tier": "standard",
            "output_tokens_details": {"thinking_tokens": thinking},
        }
        return counts | details | {"iterations": [{"type": "message", **counts}]}

    def _spawn(self, tool):
        name = f"a{self._hex(16)}"
        asked = tool["input"]
        path = self.path.with_suffix("") / f"subagents/agent-{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        about = {
            "agentType": "general-purpose",
            "description": asked["description"],
            "toolUseId": tool["id"],
        }
        path.with_suffix(".meta.json").write_text(
            dumps(about | {"spawnDepth": 1, "model": asked["model"]})
        )
        head = self.head | {"isSidechain": True, "agentId": name}
        child = Transcript(self.random, path, head, MODELS[asked["model"]], self.clock)
        child._add("user", {"role": "user", "content": asked["prompt"]})
        return child

    def _tool(self, name, **arguments):
        return {
            "type": "tool_use",
            "id": f"toolu_01{self._hex(22)}",
            "name": name,
            "input": arguments,
        }

    def _add(self, kind, message, **more):
        name = self._uuid()
        self._log(
            {"parentUuid": self._last, "message": message, **more, "type": kind, "uuid": name}
            | self.head
        )
        self._last = name

    def _log(self, row):
        self.rows.append((self.clock, row))
        self.size += len(dumps(row).encode()) + 40  # with its timestamp

    def _hex(self, digits):
        return f"{self.random.getrandbits(4 * digits):0{digits}x}"

    def _uuid(self):
        return str(uuid.UUID(self._hex(32), version=4))

    def _text(self, median, sigma=1.0):
        length = min(400_000, 1 + int(median * self.random.lognormvariate(0, sigma)))
        start = self.random.randrange(len(_FILLER) - length)
        return _FILLER[start : start + length]


def write_corpus(home, trees, tree_bytes=20e6, subagents=20):
    """Trees that ended an hour apart, the last one now. Returns their totals."""
    random = Random(1)
    totals = Counter()
    for hours_ago in reversed(range(trees)):
        root = Transcript.session(random, home, f"/srv/build/app{hours_ago % 5}")
        transcripts = _fill_tree(root, tree_bytes, subagents)
        began = time.time() - 3600 * hours_ago - root.clock
        for each in transcripts:
            each.flush(began)
            os.utime(each.path, (began + each.clock,) * 2)
            totals += each.totals
    return dict(totals)


def write_small_logs(home, count):
    """Sessions of one prompt and one answer, ten to a project, over 30 days. Returns totals."""
    totals = Counter()
    now = time.time()
    for number in range(count):
        root = Transcript.session(Random(number), home, f"/srv/build/app{number // 10}")
        root.respond([])
        ended = now - 30 * 86_400 * (count - number) / count
        root.flush(ended - root.clock)
        os.utime(root.path, (ended, ended))
        totals += root.totals
    return dict(totals)


def _fill_tree(root, size, subagents):
    weights = [root.random.lognormvariate(0, 0.8) for _ in range(subagents)]
    children = []
    for first in range(0, subagents, _WAVE):
        root.work(0.2 * size * first / subagents)
        wave = root.delegate(f"task {n}" for n in range(first, min(first + _WAVE, subagents)))
        for (_, child), weight in zip(wave, weights[first:], strict=False):
            child.work(0.8 * size * weight / sum(weights))
            child.respond([])
        for tool, child in sorted(wave, key=lambda pair: pair[1].clock):
            root.clock = child.clock
            root.result(tool, "Done.", status="completed", agentId=child.head["agentId"])
            children.append(child)
    root.work(size - sum(child.size for child in children))
    root.respond([])
    return [root, *children]
