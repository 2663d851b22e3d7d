from itertools import combinations
from math import dist

import pytest
from rich.color import ColorSystem, ColorType
from textual.color import Color as TextualColor
from textual.theme import BUILTIN_THEMES

from tests.support.events import call, write
from tests.support.screen import app_for, driven
from treetop.engine.config import Config
from treetop.engine.runtime import Runtime
from treetop.ui.textual_theme import to_textual
from treetop.ui.theme_files import load_themes
from treetop.ui.themes import INKS, ROLES, SURFACES

BADGES = ("accent", "think", "warning", "critical")
TEXTUAL_NAMES = {
    "catppuccin": "catppuccin-mocha",
    "dracula": "dracula",
    "gruvbox": "gruvbox",
    "nord": "nord",
    "tokyo-night": "tokyo-night",
}
FULL_COLOUR = ("dark", "light", "colour-blind", "high-contrast", *TEXTUAL_NAMES)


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


@pytest.mark.parametrize("name", FULL_COLOUR)
def test_contrast(name):
    least = 7 if name == "high-contrast" else 4.5
    colors = themes()[0][name].colors
    pairs = [(ink, surface) for ink in INKS for surface in SURFACES] + [
        ("ink", badge) for badge in BADGES
    ]
    assert {
        pair: ratio
        for pair in pairs
        if (ratio := contrast(colors[pair[0]], colors[pair[1]])) < least
    } == {}


@pytest.mark.parametrize("name", FULL_COLOUR)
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


@pytest.mark.parametrize("name", TEXTUAL_NAMES)
def test_a_well_known_theme_has_textuals_background_and_distinct_roles(name):
    colors = themes()[0][name].colors
    assert colors["background"].name == BUILTIN_THEMES[TEXTUAL_NAMES[name]].background.lower()
    roles = ("model", "tool", "cost", "think", "cache", "good", "warning", "critical")
    for first, second in combinations(roles, 2):
        assert dist(colors[first].triplet, colors[second].triplet) >= 30, (first, second)


@pytest.mark.parametrize("name", FULL_COLOUR)
def test_in_256_colours_textuals_widgets_get_the_same_colours_as_our_lines(name):
    theme = themes()[0][name].in_256_colours()
    variables = to_textual(theme).variables
    for role in ROLES:
        from_css = TextualColor.parse(variables[f"tt-{role}"]).rich_color
        assert from_css.downgrade(ColorSystem.EIGHT_BIT).number == theme.color(role).number


@pytest.fixture
def one_call(log, monkeypatch):
    monkeypatch.setenv("COLORTERM", "truecolor")
    return write(log, call())


def segments(screen):
    async def read():
        strips = screen.app.screen._compositor.render_strips()
        return [segment for strip in strips for segment in strip if segment.style]

    return screen.run(read())


def backgrounds(screen):
    return {each.style.bgcolor.name for each in segments(screen) if each.style.bgcolor}


def colours_of(name):
    return {color.name for color in themes()[0][name].colors.values()}


def test_the_picker_repaints_everything_and_escape_restores_it(one_call):
    with driven(app_for(one_call)) as screen:
        screen.press("T", *"nord").settle()
        assert backgrounds(screen) <= colours_of("nord")
        screen.press("escape").settle()
        assert backgrounds(screen) <= colours_of("dark")
    assert app_for(one_call).theme_set.current.name == "dark"


def test_a_picked_theme_is_remembered_until_the_config_names_another(one_call, configure):
    with driven(app_for(one_call)) as screen:
        screen.press("T", *"gruv", "enter").settle()
        assert backgrounds(screen) <= colours_of("gruvbox")
    assert app_for(one_call).theme_set.current.name == "gruvbox"
    configure('theme = "light"')
    assert app_for(one_call).theme_set.current.name == "light"


def test_an_unknown_theme_is_reported_and_the_default_is_shown(one_call, configure):
    configure('theme = "drak"')
    app = app_for(one_call)
    (problem,) = app.state.runtime.problems()
    assert "there is no theme 'drak'; choose from " in problem.message
    assert app.theme_set.current.name == "dark"


def test_a_users_theme_can_have_any_name_and_mix_in_the_terminals_colours(one_call, configure):
    configure('base = "nord"\n[colors]\nbackground = "default"', "themes/my own, v1.2.toml")
    configure('theme = "my own, v1.2"')
    with driven(app_for(one_call)) as screen:
        assert "default" in backgrounds(screen)
        assert backgrounds(screen) <= {"default", *colours_of("nord")}


@pytest.mark.parametrize("no_color", [False, True])
def test_with_few_colours_a_dialog_reverses_its_cursor(one_call, configure, monkeypatch, no_color):
    configure('theme = "16-colour"')
    if no_color:
        monkeypatch.setenv("NO_COLOR", "1")
    with driven(app_for(one_call)) as screen:
        shown = segments(screen.press("T"))
    assert any(each.style.reverse and "16-colour" in each.text for each in shown)
    colors = [color for each in shown for color in (each.style.color, each.style.bgcolor) if color]
    allowed = {ColorType.DEFAULT} if no_color else {ColorType.DEFAULT, ColorType.STANDARD}
    assert {color.type for color in colors} <= allowed


def test_the_picker_fits_a_small_terminal_and_says_when_nothing_matches(one_call):
    with driven(app_for(one_call), (40, 10)) as screen:
        text = screen.press("T", "up", "up", "up", "up").text()
        assert "tokyo-night" in text
        assert "esc cancel" in text
        assert "nothing matches" in screen.press("z", "z", "down", "enter").text()
