"""Digests of all that stored events and results depend on, apart from the logs."""

import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property

from msgspec import structs

from treetop.api import PriceList, Provider, canonical_model
from treetop.engine.guarded_prices import GuardedPrices
from treetop.engine.runtime import Runtime
from treetop.history.records import digest
from treetop.ingest.other_files import file_stamp

_CORE_PACKAGE = "treetop"
_BUNDLED_PACKAGE = "treetop_plugins"
_CODE_SUFFIXES = (".py", ".so", ".json", ".toml")


class Versions:
    """Works out each digest for one runtime, once. One thread calls it.

    Code goes by the stamps of its files, since an editable install keeps its version number.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._by_provider: dict[int, str] = {}
        self._by_model: dict[str, bytes] = {}

    def of_provider(self, provider: Provider) -> str:
        """Return the digest for the events that a provider makes of its files."""
        if id(provider) not in self._by_provider:
            self._by_provider[id(provider)] = self._provider_digest(provider).hex()
        return self._by_provider[id(provider)]

    def of_results(self, models: Iterable[str]) -> bytes:
        """Return the digest for results from calls to these models."""
        if not self._other_price_lists:
            return self._surroundings
        return digest(self._surroundings, [self._of_model(model) for model in models])

    def _provider_digest(self, provider: Provider) -> bytes:
        registered = self._runtime.plugins.registered_by_plugin("treetop_providers")
        plugins = [name for name, each in registered if each is provider]
        packages = {_CORE_PACKAGE, _package_of(type(provider).__module__)}
        packages.update(map(self._package_of_plugin, plugins))
        # Another author's plugin may leave its parsing to any library.
        libraries = None if packages <= {_CORE_PACKAGE, _BUNDLED_PACKAGE} else _installed()
        settings = [self._runtime.config.plugins.get(name) for name in plugins]
        return digest([_code(each) for each in sorted(packages)], libraries, settings, _time_zone())

    @cached_property
    def _surroundings(self) -> bytes:
        """The digest of all that every result depends on."""
        runtime = self._runtime
        plugins = [name for name, plugin in runtime.plugins.all.items() if not plugin.disabled]
        packages = {_CORE_PACKAGE, *map(self._package_of_plugin, plugins)}
        # Tables of prices that the user has fetched lie in the state folder.
        tables = [file_stamp(str(path)) for path in sorted(runtime.state_dir.glob("*.json"))]
        # The window is applied to results afterwards, and the order of settings can matter.
        settings = repr(structs.replace(runtime.config, since="all"))
        code = [_code(package) for package in sorted(packages)]
        listed = [self._prices_of(each.models()) for each in self._other_price_lists]
        return digest(code, _installed(), plugins, settings, tables, listed, _time_zone())

    @cached_property
    def _other_price_lists(self) -> list[PriceList]:
        """Other authors' lists can take their prices from anywhere, so they have to be asked."""
        return [
            GuardedPrices(prices, self._runtime.report)
            for plugin, prices in self._runtime.plugins.registered_by_plugin("treetop_prices")
            if self._package_of_plugin(plugin) != _BUNDLED_PACKAGE
        ]

    def _of_model(self, model: str) -> bytes:
        if model not in self._by_model:
            self._by_model[model] = self._prices_of([model, canonical_model(model)])
        return self._by_model[model]

    def _prices_of(self, models: Iterable[str]) -> bytes:
        lists = self._other_price_lists
        answers = [(each.price(model), each.limits(model)) for model in models for each in lists]
        return digest(repr(answers))

    def _package_of_plugin(self, name: str) -> str:
        return _package_of(self._runtime.plugins.all[name].point.module)


def _package_of(module: str) -> str:
    return module.partition(".")[0]


@cache  # The code that runs is the code that was imported, whatever becomes of its files.
def _code(package: str) -> bytes:
    module = sys.modules.get(package)
    paths = [getattr(module, "__file__", None) or ""]
    for root in getattr(module, "__path__", ()):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [name for name in subfolders if name != "__pycache__"]
            paths += [f"{folder}/{name}" for name in names if name.endswith(_CODE_SUFFIXES)]
    return digest(package, [_size_and_time(path) for path in sorted(paths)])


def _size_and_time(path: str) -> tuple[int, ...]:
    """Leave out a stamp's change time and inode, since an installer's hard links alter them."""
    stamp = file_stamp(path)
    if stamp is None:
        return ()
    size, modified_ns, _, _ = stamp
    return size, modified_ns


@cache
def _installed() -> bytes:
    """The names of the folders that describe installed libraries hold their versions."""
    names = []
    for folder in sys.path:
        with suppress(OSError):
            names += [name for name in os.listdir(os.fsencode(folder)) if b".dist-info" in name]
    return digest(sorted(names), sys.version)


def _time_zone() -> object:
    return repr(os.environ.get("TZ")), time.tzname, time.timezone, file_stamp("/etc/localtime")
