"""Prices and limits in a form that loads in a millisecond, where genai-prices takes a quarter of a second."""

import os
from pathlib import Path

import msgspec

from treetop.api import Limits, Price

BUNDLED = Path(__file__).with_name("tables.json")
UPDATED, ROUTER = "prices.json", "router-prices.json"


class Tables(msgspec.Struct, kw_only=True):
    source: str = ""
    library_version: str = ""
    """The version of genai-prices that was installed when this was made."""
    names: dict[str, str] = {}
    """For each model name, its key in `prices`."""
    prices: dict[str, msgspec.Raw] = {}
    limits: dict[str, Limits] = {}

    def add(self, key: str, price: Price) -> None:
        self.prices[key] = msgspec.Raw(
            msgspec.json.encode(msgspec.structs.replace(price, source=""))
        )

    def price(self, key: str | None) -> Price | None:
        if key is None or key not in self.prices:
            return None
        return msgspec.structs.replace(
            msgspec.json.decode(self.prices[key], type=Price), source=self.source
        )

    def save(self, path: Path) -> None:
        """All or nothing, with one model a line so that changes can be reviewed."""
        encode, sections = msgspec.json.encode, []
        for name, value in msgspec.structs.asdict(self).items():
            text = encode(value)
            if isinstance(value, dict):
                text = b"{\n%s\n}" % b",\n".join(
                    b"%s:%s" % (encode(key), encode(value[key])) for key in sorted(value)
                )
            sections.append(b"%s:%s" % (encode(name), text))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_name(f"{path.name}.{os.getpid()}")
        draft.write_bytes(b"{%s}\n" % b",\n".join(sections))
        draft.replace(path)


def load(path: Path) -> Tables:
    return msgspec.json.decode(path.read_bytes(), type=Tables)
