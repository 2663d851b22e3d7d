"""Makes docs/screenshot.svg: the demo, at a fixed moment."""

import asyncio
from pathlib import Path

from treetop.engine.config import Config
from treetop.engine.demo import simulate
from treetop.engine.replay import Replay
from treetop.engine.runtime import Runtime
from treetop.ui.app import TreetopApp
from treetop.ui.state import UiState

OPENED_AT = 1_796_202_000.0


def demo_app(theme: str = "dark", *, ascii_only: bool = False) -> TreetopApp:
    """The demo 15 seconds in, standing still."""
    runtime = Runtime(Config())
    replay = Replay(
        lambda: simulate(OPENED_AT, seed=1), start=OPENED_AT + 15, wall_clock=lambda: 0.0
    )
    monitor = runtime.replay_monitor(replay)
    monitor.read_once()
    return TreetopApp(
        UiState(runtime, monitor, replay=replay, badge="demo"), ascii_only=ascii_only, theme=theme
    )


async def main() -> None:
    app = demo_app()
    async with app.run_test(size=(140, 44)) as pilot:
        await pilot.press("down", "down")
        (Path(__file__).parents[1] / "docs/screenshot.svg").write_text(
            app.export_screenshot(title="treetop demo")
        )


if __name__ == "__main__":
    asyncio.run(main())
