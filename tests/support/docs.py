"""Examples in docs/."""

import re
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def run_python_examples(page_name):
    """Execute a page's `python` blocks in order, and return their variables."""
    variables = {}
    text = (DOCS_DIRECTORY / page_name).read_text()
    for block in re.findall(r"```python\n(.*?)```", text, re.S):
        exec(block, variables)
    return variables
