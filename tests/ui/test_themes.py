import pytest
from rich.color import ColorType

from tests.support.events import call, write
from tests.support.screen import app_for
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.ui.themes import INKS, SURFACES, load_themes

BADGES = ("accent", "think", "warning", "critical")


def themes():
    runtime = Runtime(Config())
    return load_themes(runtime.theme_files(), runtime.report), runtime.problems()


def contrast(*colors):
    """As WCAG defines it."""

    def luminance(color):
        linear = (
            c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4
            for c in color.get_truecolor().normalized
        )
        return (
            sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))
            + 0.05
        )

    return max(map(luminance, colors)) / min(map(luminance, colors))


@pytest.mark.parametrize(
    ("name", "least"), [("dark", 4.5), ("light", 4.5), ("colour-blind", 4.5), ("high-contrast", 7)]
)
def test_contrast(name, least):
    colors = themes()[0][name].colors
    pairs = [(ink, surface) for ink in INKS for surface in SURFACES] + [
        ("ink", badge) for badge in BADGES
    ]
    assert {
        pair: ratio
        for pair in pairs
        if (ratio := contrast(colors[pair[0]], colors[pair[1]])) < least
    } == {}


@pytest.mark.parametrize("name", ["dark", "light", "colour-blind", "high-contrast"])
def test_in_256_colours_text_stays_legible_and_the_cursor_visible(name):
    style = themes()[0][name].in_256_colours().style
    styles = [style(f"{ink} on_{surface}") for ink in INKS for surface in SURFACES]
    assert {each.color.type for each in styles} == {ColorType.EIGHT_BIT}
    assert min(contrast(each.color, each.bgcolor) for each in styles) >= 3.5
    assert style("on_cursor").bgcolor != style("").bgcolor


def test_the_16_colour_theme_leaves_contrast_to_the_terminal_and_avoids_its_backgrounds():
    theme = themes()[0]["16-colour"]
    assert {color.type for color in theme.colors.values()} <= {
        ColorType.DEFAULT,
        ColorType.STANDARD,
    }
    assert {theme.colors[ink].number for ink in INKS}.isdisjoint({0, 7, 8, 15})
    assert theme.style("text on_cursor").reverse
    assert not theme.style("ink bold on_accent").bold


def test_a_users_theme_builds_on_another_and_a_bad_one_is_named_and_skipped(configure):
    configure('base = "light"\n[colors]\naccent = "#123456"', "themes/mine.toml")
    configure('[colors]\naccent = "greenish"', "themes/bad.toml")
    found, (problem,) = themes()
    assert (found["mine"].colors["accent"].name, found["mine"].colors["text"]) == (
        "#123456",
        found["light"].colors["text"],
    )
    assert "bad" not in found
    assert "bad.toml: accent is 'greenish'" in problem.message


def test_switching_is_live_and_remembered(log):
    app = app_for(write(log, call()))
    first = app.canvas._theme.name
    for key in ("T", "down"):
        app.stack.press(key, key if len(key) == 1 else None)
    tried = app.canvas._theme.name
    assert first == app_for(log).canvas._theme.name != tried
    app.stack.press("enter", None)
    assert app_for(log).canvas._theme.name == tried
