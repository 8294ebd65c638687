"""The markers that tie tests to rules. test_catalogue.py requires both of them for every rule."""

import json
import os
from pathlib import Path

MARKERS = {
    "fires": "asserts that these rules fire",
    "spares": "asserts that the nearest legal case does not fire them",
}


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}(*rule_ids): {meaning}")


def pytest_collection_finish(session):
    """Writes {marker: [rule id]} to the file that GPUSHIM_TEST_MARKS names. A test that never runs does not count."""
    if path := os.environ.get("GPUSHIM_TEST_MARKS"):
        items = [item for item in session.items if not any(map(item.get_closest_marker, ("skip", "xfail")))]
        ids = {name: [id for item in items for mark in item.iter_markers(name) for id in mark.args] for name in MARKERS}
        Path(path).write_text(json.dumps(ids))
