"""Rewrite the pages that follow from the code: `python -m tools.generate_docs`."""

from pathlib import Path

from tools.asyncapi import asyncapi_document
from tools.configuration_page import configuration_page

DOCS = Path(__file__).parent.parent / "docs"
GENERATED = {"configuration.md": configuration_page, "asyncapi.json": asyncapi_document}

if __name__ == "__main__":
    for name, generate in GENERATED.items():
        (DOCS / name).write_text(generate(), "utf-8")
