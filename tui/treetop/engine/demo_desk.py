"""A simulated desk: interactive sessions that work, ask, finish and die as time passes."""

from collections.abc import Iterator
from random import Random

from treetop.api import Agent, Call, Event, Presence, Quota, Tool, Usage

_MODELS = {
    "claude-code": "claude-sonnet-4-5",
    "codex": "gpt-5-codex",
    "gemini-cli": "gemini-2.5-pro",
}
_WINDOWS = {"claude-code": 200_000, "codex": 272_000, "gemini-cli": 1_048_576}
_TOKENS_PER_S = 70.0
_ROUTINE_TOOLS = (
    ("Read", "src/settings.py"),
    ("Grep", "TODO"),
    ("Edit", "src/routes.py"),
    ("Bash", "git diff --stat"),
    ("Read", "README.md"),
    ("Bash", "ruff check"),
)
_LONGEST_STEP_S = 20.0
# No system gives out a pid as high as this, so none can be taken for a real process.
_FIRST_PID = 4_200_001
_HOUR_S = 3600.0


def simulate_desk(now: float, seed: int) -> Iterator[Event]:
    """The events of eight sessions, which go on changing for ten minutes after `now`."""
    desk = _Desk(now, Random(seed))
    for script in (_new, _dies, _finished, _detached, _asks_later, _guessed, _delegates, _asks):
        script(desk)
    yield from desk.events


class _Desk:
    """Owns the events so far. Times in scripts count from `now`, and are negative before it."""

    def __init__(self, now: float, random: Random) -> None:
        self.now = now
        self.random = random
        self.events: list[Event] = []
        self._sessions = 0

    def open(
        self, project: str, title: str, branch: str, provider: str, *, at: float, context: int = 0
    ) -> "_Actor":
        """Start a session, whose context already holds some tokens."""
        pid = _FIRST_PID + self._sessions
        self._sessions += 1
        session = _Actor(self, project, provider, at=at, context=context, pid=pid)
        self.events.append(
            Agent(
                id=session.id,
                label=f"{project}: {title}" if title else project,
                provider=provider,
                cwd=f"/home/demo/{project}",
                branch=branch,
                context_window=_WINDOWS[provider],
                started=session.at,
            )
        )
        return session


class _Actor:
    """Simulates a session or a subagent. It owns that agent's clock, `at`, and its context."""

    def __init__(
        self, desk: _Desk, agent_id: str, provider: str, *, at: float, context: int, pid: int | None
    ) -> None:
        self.id = agent_id
        self.at = desk.now + at
        self._desk = desk
        self._provider = provider
        self._context = context
        self._pid = pid
        self._steps = 0

    def delegate(self, agent_id: str, label: str) -> "_Actor":
        """Start a subagent."""
        at = self.at - self._desk.now
        child = _Actor(self._desk, agent_id, self._provider, at=at, context=6000, pid=None)
        self._emit(
            Agent(id=agent_id, parent=self.id, label=label, provider=self._provider, at=self.at)
        )
        return child

    def work(self, *, until: float, detached: bool = False) -> None:
        """Alternate calls and quick tools, and end with a call that finishes at `until`."""
        self.report("busy", detached=detached)
        ends_at = self._desk.now + until
        random = self._desk.random
        while self.at + _LONGEST_STEP_S < ends_at:
            self._call_model(self.at + random.uniform(3, 9))
            name, summary = random.choice(_ROUTINE_TOOLS)
            self.run(name, summary, until=self.at - self._desk.now + random.uniform(1, 6))
        self._call_model(ends_at)

    def run(self, name: str, summary: str, *, until: float | None) -> None:
        """Run a tool. With no end, it stays open."""
        ended = None if until is None else self._desk.now + until
        self._steps += 1
        self._emit(
            Tool(
                id=f"{self.id}/{self._steps}",
                agent=self.id,
                name=name,
                summary=summary,
                started=self.at,
                ended=ended,
                digest=str(self._steps),
            )
        )
        self.at = ended or self.at

    def ask(
        self, request: str, name: str, summary: str, *, until: float, is_guess: bool = False
    ) -> None:
        """Wait for a permission or an answer before a tool can finish."""
        self.report(request, is_guess=is_guess)
        self.run(name, summary, until=until)

    def report(self, status: str, *, is_guess: bool = False, detached: bool = False) -> None:
        """Say what the agent does from now on, as its log and a probe would."""
        event = Agent(id=self.id, state="running", at=self.at)
        if status != "busy":
            event = Agent(id=self.id, state="waiting", waiting_for=status, at=self.at)
        if self._pid is not None:
            event.presence = Presence(
                pid=None if detached else self._pid,
                alive=True,
                detached=detached,
                status=status,
                since=self.at,
                is_guess=is_guess,
            )
        self._emit(event)

    def finish(self) -> None:
        """End a subagent's work."""
        self._emit(Agent(id=self.id, state="done", at=self.at))

    def die(self) -> None:
        """Lose the process, a moment after its last line."""
        gone = Presence(pid=self._pid, alive=False, since=self.at + 2)
        self._emit(Agent(id=self.id, presence=gone, state="running", at=self.at))

    def report_quotas(self, used_in_5h: float, used_in_7d: float, *, resets_in_h: float) -> None:
        """Tell how much of the plan's two limits is used."""
        resets_in_s = resets_in_h * _HOUR_S
        limits = (("5h", used_in_5h, resets_in_s), ("7d", used_in_7d, 40 * resets_in_s))
        quotas = tuple(
            Quota(
                provider=self._provider,
                name=name,
                used=used,
                at=self.at,
                resets_at=self._desk.now + left_s,
            )
            for name, used, left_s in limits
        )
        self._emit(Agent(id=self.id, quotas=quotas, at=self.at))

    def _call_model(self, ended: float) -> None:
        cached = self._context
        self._context += self._desk.random.randint(200, 700)
        output = round((ended - self.at) * _TOKENS_PER_S)
        self._steps += 1
        self._emit(
            Call(
                id=f"{self.id}/{self._steps}",
                agent=self.id,
                model=_MODELS[self._provider],
                started=self.at,
                ended=ended,
                stop="tool",
                usage=Usage(
                    input=self._context, cache_read=cached, output=output, reasoning=output // 3
                ),
            )
        )
        self.at = ended

    def _emit(self, event: Event) -> None:
        self._desk.events.append(event)


def _asks(desk: _Desk) -> None:
    session = desk.open(
        "api", "Clean the build folder", "clean-build", "claude-code", at=-260, context=19_000
    )
    session.work(until=-125)
    session.ask("permission", "Bash", "rm -r build", until=45)
    session.work(until=90)
    session.report("prompt")


def _delegates(desk: _Desk) -> None:
    session = desk.open(
        "web", "Test and migrate", "migrate", "claude-code", at=-640, context=15_000
    )
    session.work(until=-580)
    tests = session.delegate("web-tests", "Run the slow tests")
    migration = session.delegate("web-migration", "Write the migration")
    tests.work(until=-545)
    tests.run("Bash", "pytest -x", until=240)
    tests.finish()
    migration.work(until=-25)
    migration.ask("permission", "Write", "0042_add.sql", until=70)
    migration.work(until=120)
    migration.finish()
    session.at = tests.at
    session.work(until=280)
    session.report("prompt")


def _guessed(desk: _Desk) -> None:
    session = desk.open("cli", "Publish 2.4", "release", "codex", at=-700, context=61_000)
    session.work(until=-50)
    session.report_quotas(0.93, 0.61, resets_in_h=1.5)
    session.ask("permission", "exec", "git push", until=150, is_guess=True)
    session.work(until=200)
    session.report_quotas(0.95, 0.62, resets_in_h=1.5)
    session.report("prompt")


def _asks_later(desk: _Desk) -> None:
    session = desk.open(
        "search", "Pick a database", "pick-database", "gemini-cli", at=-760, context=90_000
    )
    session.work(until=25)
    session.ask("question", "ask_user", "Which engine?", until=180)
    session.work(until=600)
    session.report("prompt")


def _detached(desk: _Desk) -> None:
    session = desk.open("data", "Backfill the ledger", "backfill", "codex", at=-900, context=98_000)
    session.work(until=-250, detached=True)
    session.run("exec", "make backfill", until=330)
    session.work(until=360, detached=True)
    session.report("prompt", detached=True)


def _finished(desk: _Desk) -> None:
    session = desk.open(
        "docs", "Fix the login redirect", "fix-login", "claude-code", at=-1500, context=139_000
    )
    session.work(until=-850)
    session.report_quotas(0.41, 0.18, resets_in_h=3)
    session.report("prompt")


def _dies(desk: _Desk) -> None:
    session = desk.open(
        "infra", "Rotate the keys", "rotate-keys", "claude-code", at=-1600, context=8000
    )
    session.work(until=-1450)
    session.report("prompt")
    session.at = desk.now - 260
    session.work(until=-190)
    session.run("Bash", "./rotate.sh", until=None)
    session.die()


def _new(desk: _Desk) -> None:
    session = desk.open("shop", "", "main", "claude-code", at=-1700)
    session.report("prompt")
