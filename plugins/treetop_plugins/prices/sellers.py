"""Tells from the prefix of a model's name who sells it, since each seller has its own prices."""

# For each prefix that LiteLLM or an agent program writes, the seller's id in genai-prices.
_SELLERS = {
    "amazon-bedrock": "aws",
    "azure": "azure",
    "azure_ai": "azure",
    "baseten": "baseten",
    "bedrock": "aws",
    "cerebras": "cerebras",
    "cloudflare": "cloudflare",
    "databricks": "databricks",
    "fireworks": "fireworks",
    "fireworks-ai": "fireworks",
    "fireworks_ai": "fireworks",
    "github-copilot": "github-copilot",
    "github_copilot": "github-copilot",
    "groq": "groq",
    "novita": "novita",
    "openrouter": "openrouter",
    "ovhcloud": "ovhcloud",
    "together": "together",
    "together_ai": "together",
    "togetherai": "together",
    "vertex_ai": "google",
    "z-ai": "zai",
    "zai": "zai",
    "zai-org": "zai",
}
# genai-prices has no list for these hosts, so the maker's price is only an estimate.
_UNLISTED_SELLERS = ("deepinfra", "huggingface", "nebius", "nvidia_nim", "ollama", "replicate")


def split_seller(name: str) -> tuple[str | None, str]:
    """Return the seller in a lower-case name, or None, and the seller's own name for the model."""
    if name.startswith("accounts/fireworks/"):
        return "fireworks", name
    prefix, _, rest = name.partition("/")
    if rest and prefix in _SELLERS:
        return _SELLERS[prefix], rest
    if rest and prefix in _UNLISTED_SELLERS:
        return prefix, rest
    return None, name


def is_another_sellers_price(name: str, key: str) -> bool:
    """Whether a model's name has one seller, and the key (`seller/id`) of its price another."""
    seller, _ = split_seller(name)
    # OpenRouter passes on the maker's price.
    if seller in (None, "openrouter"):
        return False
    return not key.startswith(f"{seller}/")
