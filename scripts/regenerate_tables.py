"""Regenerate the bundled table of caps and rates, from a LiteLLM wheel and the installed genai-prices.

pip download --no-deps litellm
uv run python scripts/regenerate_tables.py litellm-*.whl
"""

import json
import sys
import zipfile

from treetop_plugins.prices import library, litellm, tables

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with zipfile.ZipFile(sys.argv[1]) as wheel:
        listed = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
    made = library.tables(litellm.limits_from(listed))
    made.save(tables.BUNDLED)
    print(f"{tables.BUNDLED}: rates for {len(made.names)} names, limits for {len(made.limits)}")
