"""Alerts about single responses: near the cap, cut off, lost, or from another model than was asked for."""

import re
from collections.abc import Iterator
from functools import partial

from treetop.api import (
    AgentView,
    Alert,
    AlertRule,
    AlertSettings,
    CallView,
    Context,
    canonical_model,
    format_percent,
    format_seconds,
    format_tokens,
    format_usd,
    hookimpl,
)

# Names that ask for a choice to be made, so that no answer to them is a mismatch.
_ROUTING = re.compile(r"(^|-)(auto|default|inherit|router|opusplan|best)($|-)")
_RELEASE = re.compile(r"(-(latest|preview|exp|\d{3,4}|\d\d-\d\d(\d\d)?)|:\w+)+$")
_ALIASES = {"deepseek-chat": "deepseek", "deepseek-reasoner": "deepseek"}


def near_cap(settings: AlertSettings, agent: AgentView, now: float) -> Iterator[Alert]:
    if (agent.own.peak_share or 0) < settings.near_cap:
        return
    for call in agent.calls:
        share = call.cap_share
        if share is None or share < settings.near_cap or call.event.in_flight or call.truncated:
            continue
        # A response that passed the request's limit whole was not held to it: at xAI, reasoning is exempt.
        if share < 1.05 or call.event.cap is None or (call.output or 0) < call.event.cap:
            mark = {"estimated": "~", "lower_bound": "≥"}.get(call.event.basis or "", "")
            yield Alert(
                kind="near_cap",
                agent=agent.id,
                cause=call.event.id,
                at=call.time,
                severity="critical" if share >= settings.near_cap_critical else "warning",
                basis="estimated" if mark == "~" else "reported",
                message=f"{agent.label} used {format_percent(share)} of its cap in one response: "
                f"{mark}{call.output:,} of {_cap(call)}",
            )


def nearing_cap(settings: AlertSettings, agent: AgentView, now: float) -> Iterator[Alert]:
    for flight in agent.flights:
        progress, cap = flight.progress(now), flight.call.terms.cap
        if progress is None or cap is None or progress.tokens < settings.near_cap * cap.tokens:
            continue
        counted = flight.call.output or 0
        if counted >= settings.near_cap * cap.tokens and progress.basis == "projected":
            progress = flight.progress(flight.call.event.at or now) or progress
        left = cap.tokens - progress.tokens
        amount = (
            f"{progress.tokens:,.0f}"
            if progress.basis == "reported"
            else f"~{format_tokens(progress.tokens)}"
        )
        verb = ("may be " if progress.basis == "projected" else "is ") + (
            "near" if left > 0 else "at"
        )
        message = f"{agent.label} {verb} its cap: {amount} of {_cap(flight.call)}"
        if left <= 0 and progress.basis == "projected":
            message = f"{agent.label} may be at its cap of {_cap(flight.call)}"
        elif left > 0 and flight.tokens_per_s:
            seconds = left / flight.tokens_per_s
            message += f", about {f'{max(1, seconds):.0f}s' if seconds < 100 else format_seconds(seconds)} left"
        yield Alert(
            kind="near_cap",
            agent=agent.id,
            cause=flight.call.event.id,
            severity="critical"
            if progress.tokens >= settings.near_cap_critical * cap.tokens
            else "warning",
            basis=progress.basis,
            message=message,
        )


def truncated(agent: AgentView, now: float) -> Iterator[Alert]:
    for call in agent.calls if agent.own.truncated else ():
        if not call.truncated:
            continue
        told, usage, cost = call.event.stop == "length", call.event.usage, call.cost
        message = f"{agent.label} {'was' if told else 'looks'} cut off"
        message += (
            f" at {'~' * (call.event.basis == 'estimated')}{call.output:,} tokens"
            if call.output
            else " at its cap"
        )
        if call.output and usage and usage.reasoning:
            message += f", {format_percent(usage.reasoning / call.output)} of them reasoning"
        if call.output and cost is not None:
            rough = call.event.basis == "estimated" or (
                call.terms.price and call.terms.price.estimated
            )
            message += f"; that call cost {'~' if rough and not call.terms.logged_cost else ''}{format_usd(cost.total)}"
        yield Alert(
            kind="truncated",
            agent=agent.id,
            cause=call.event.id,
            at=call.time,
            severity="critical",
            basis="reported" if told else "estimated",
            message=message,
        )


def lost_response(agent: AgentView, now: float) -> Iterator[Alert]:
    for call in agent.calls if "input" in agent.own.incomplete else ():
        if call.event.stop == "lost":
            after = f" after {format_seconds(call.latency_s)}" if call.latency_s else ""
            yield Alert(
                kind="lost_response",
                agent=agent.id,
                cause=call.event.id,
                at=call.time,
                basis="estimated",
                message=f"{agent.label} seems to have lost a response{after}, perhaps at its cap; "
                "its tokens are in no log",
            )


def model_mismatch(agent: AgentView, now: float) -> Iterator[Alert]:
    pairs: dict[tuple[str, str], list[CallView]] = {}
    for call in agent.calls:
        asked, served = call.event.requested_model, call.event.model
        if asked and served and asked != served:
            pairs.setdefault((asked, served), []).append(call)
    for (asked, served), calls in pairs.items():
        if not answers_to(served, asked):
            times = f"{len(calls)} of {len(agent.calls)} calls"
            yield Alert(
                kind="model_mismatch",
                agent=agent.id,
                cause=f"{asked}>{served}",
                at=calls[0].time,
                message=f"{agent.label} asked for {asked} and got {served}, in {times}",
            )


def answers_to(served: str, asked: str) -> bool:
    """Whether `served` is the model asked for, a dated release of it, or what an alias stands for."""
    wanted, got = (_RELEASE.sub("", canonical_model(name)) for name in (asked, served))
    # A bare version stands for its flagship, as `gpt-5.6` does for `gpt-5.6-sol`.
    if wanted.removesuffix("-0") in (got, got.removesuffix("-sol")) or _ROUTING.search(wanted):
        return True
    # An alias has no version, as in `sonnet` or `gemini-flash-lite-latest`.
    wanted_words = _ALIASES.get(wanted, wanted).split("-")
    got_words = [word for word in got.split("-") if not re.search(r"\d", word)]
    if any(re.search(r"\d", word) for word in wanted_words):
        return False
    return wanted_words in (got_words, got_words[1:]) or (
        wanted in _ALIASES and wanted_words == got_words[:1]
    )


def _cap(call: CallView) -> str:
    assert call.terms.cap is not None
    return f"{call.terms.cap.tokens:,}" + " (assumed)" * (call.terms.cap.source == "assumed")


@hookimpl
def treetop_alert_rules(context: Context) -> list[AlertRule]:
    return [
        AlertRule(kind="near_cap", check=partial(near_cap, context.alerts)),
        AlertRule(kind="near_cap", check=partial(nearing_cap, context.alerts), timed=True),
        AlertRule(kind="truncated", check=truncated),
        AlertRule(kind="lost_response", check=lost_response),
        AlertRule(kind="model_mismatch", check=model_mismatch),
    ]
