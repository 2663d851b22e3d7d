"""Makes docs/screenshot.svg and docs/desk.svg: the two demos, at a fixed moment."""

import asyncio
from pathlib import Path

from treetop.engine.config import Config
from treetop.engine.demo import simulate
from treetop.engine.demo_desk import simulate_desk
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime
from treetop.ui.app import TreetopApp
from treetop.ui.state import UiState

OPENED_AT = 1_796_202_000.0


def demo_app(theme: str = "dark", *, ascii_only: bool = False, desk: bool = False) -> TreetopApp:
    """The demo 15 seconds in, standing still."""
    runtime = Runtime(Config())
    simulation = simulate_desk if desk else simulate
    replay = Replay(
        lambda: simulation(OPENED_AT, seed=1), start=OPENED_AT + 15, wall_clock=lambda: 0.0
    )
    monitor = runtime.replay_monitor(replay)
    monitor.keeps_details = True
    monitor.read_once()
    return TreetopApp(
        UiState(runtime, monitor, replay=replay, badge="demo"), ascii_only=ascii_only, theme=theme
    )


async def save(
    app: TreetopApp, size: tuple[int, int], keys: list[str], name: str, title: str
) -> None:
    """Press the keys, and write a picture of the screen to the docs."""
    async with app.run_test(size=size) as pilot:
        await pilot.press(*keys)
        (Path(__file__).parents[1] / "docs" / name).write_text(app.export_screenshot(title=title))


async def main() -> None:
    await save(demo_app(), (140, 44), ["down", "down"], "screenshot.svg", "treetop demo")
    await save(demo_app(desk=True), (140, 36), ["home"], "desk.svg", "treetop demo --desk")


if __name__ == "__main__":
    asyncio.run(main())
