"""Stores prices and limits in a file that loads in a millisecond.

The genai-prices library takes a quarter of a second to import, which would delay every start.
"""

import os
from pathlib import Path

import msgspec
from msgspec.json import encode

from treetop.api import Count, Limits, Price

BUNDLED = Path(__file__).with_name("tables.json")
# These are the names of the files that `treetop prices update` writes into the state folder.
UPDATED = "prices.json"
ROUTER = "router-prices.json"


class Tables(msgspec.Struct, kw_only=True):
    """The prices and limits from one source.

    Attributes:
        source: Where they come from, in words for the user.
        library_version: The version of genai-prices that was installed when they were made.
        names: For each name of a model, its key in `prices`.
        prices: Each price as JSON, which is decoded only when a log mentions its model.
        limits: The limits for each name of a model.
        supplements: LiteLLM's prices as JSON, which fill the gaps in `prices`. Each is under the
            model's key in `prices`, or under its name if it has no price there.
    """

    source: str = ""
    library_version: str = ""
    names: dict[str, str] = {}
    prices: dict[str, msgspec.Raw] = {}
    limits: dict[str, Limits] = {}
    supplements: dict[str, msgspec.Raw] = {}

    def add(self, key: str, price: Price) -> None:
        """Store a price without its source, which is the same for the whole table."""
        self.prices[key] = msgspec.Raw(encode(msgspec.structs.replace(price, source="")))

    def price(self, key: str) -> Price | None:
        """Return the price that is stored under a key, or None."""
        if key not in self.prices:
            return None
        price = msgspec.json.decode(self.prices[key], type=Price)
        return msgspec.structs.replace(price, source=self.source)

    def add_supplement(self, key: str, price: Price) -> None:
        """Store a price from LiteLLM."""
        self.supplements[key] = msgspec.Raw(encode(price))

    def supplement(self, key: str) -> Price | None:
        """Return the price from LiteLLM that is stored under a key or a name, or None."""
        if key not in self.supplements:
            return None
        return msgspec.json.decode(self.supplements[key], type=Price)

    def price_by_name(self, name: str) -> Price | None:
        """Return the price of the model with this name, or None."""
        if name not in self.names:
            return None
        return self.price(self.names[name])

    def save(self, path: Path) -> None:
        """Replace the file in one step, so that no reader sees half of it."""
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_bytes(self._as_json())
        draft.replace(path)

    def _as_json(self) -> bytes:
        """Put each model on a line of its own, so that changes to the file can be reviewed."""
        sections = []
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, dict):
                lines = [_member(key, encode(value[key])) for key in sorted(value)]
                sections.append(_member(name, b"{\n" + b",\n".join(lines) + b"\n}"))
            else:
                sections.append(_member(name, encode(value)))
        return b"{" + b",\n".join(sections) + b"}\n"


def _member(key: str, json_value: bytes) -> bytes:
    return encode(key) + b":" + json_value


def load(path: Path) -> Tables:
    """Read the tables in a file. Raise OSError or ValueError if that fails."""
    return msgspec.json.decode(path.read_bytes(), type=Tables)


def load_checked(path: Path) -> Tables:
    """Do what `load` does, and check each entry too, since a stored file may have been edited."""
    tables = load(path)
    decode_price = msgspec.json.Decoder(Price).decode
    for price in (*tables.prices.values(), *tables.supplements.values()):
        if not decode_price(price).tariffs:
            raise ValueError("a price has no rates")
    sizes = [(limits.cap, limits.window) for limits in tables.limits.values()]
    msgspec.convert(sizes, list[tuple[Count | None, Count | None]])
    return tables
