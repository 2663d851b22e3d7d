"""Regenerate the bundled prices and caps from the installed genai-prices and a LiteLLM wheel.

Usage:
    pip download --no-deps litellm
    uv run python scripts/regenerate_tables.py litellm-*.whl
"""

import json
import sys
import zipfile

from treetop_plugins.prices import library, litellm, tables


def regenerate(wheel_path: str) -> None:
    """Overwrite the bundled tables, and print how many models they have."""
    with zipfile.ZipFile(wheel_path) as wheel:
        models = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
    result = library.tables(litellm.limits_from(models))
    litellm.add_supplements(result, models)
    result.save(tables.BUNDLED)
    print(f"{tables.BUNDLED}: rates for {len(result.names)} names, limits for {len(result.limits)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    regenerate(sys.argv[1])
