"""Tells whose servers issued a tool call's id, from its shape."""

import re
from functools import lru_cache

_BASE62 = "[0-9A-Za-z]"
_HEX = "[0-9a-f]"
# The shapes in hex come before those in base 62, which would match them too.
_SHAPES = {
    "Meta's": f"call_{_HEX}{{12}}7{_HEX}{{19}}",
    "a compatible server's": f"call_{_HEX}{{24}}|call_{_BASE62}{{8}}",
    "OpenAI's": f"call_(?=.*[A-Z]){_BASE62}{{24}}|fc_{_HEX}{{48}}|fc_{_HEX}{{50}}",
    "Anthropic's": f"toolu_01{_BASE62}{{22}}",
    "Bedrock's": f"toolu_bdrk_01{_BASE62}{{22}}|tooluse_[0-9A-Za-z_-]{{22}}",
    "Vertex's": f"toolu_vrtx_01{_BASE62}{{22}}",
    "Gemini's": f"tool_.+_{_BASE62}{{20}}",
    "DeepSeek's": rf"call_\d\d_{_BASE62}{{24}}",
    "Kimi's": r"functions\..+:\d+",
    "vLLM's": f"chatcmpl-tool-({_HEX}{{16}}|{_HEX}{{32}})",
    "Mistral's or Groq's": rf"(?=.*\d){_BASE62}{{9}}",
}


@lru_cache(maxsize=8192)
def issuer_of(vendor_id: str) -> str | None:
    """Return a phrase such as `OpenAI's`, or None for a shape that is not known."""
    for issuer, pattern in _SHAPES.items():
        if re.fullmatch(pattern, vendor_id):
            return issuer
    return None
