"""The markers that tie tests to rules. test_catalogue.py requires both of them for every rule."""


def pytest_configure(config):
    config.addinivalue_line("markers", "fires(*rule_ids): asserts that these rules fire")
    config.addinivalue_line("markers", "spares(*rule_ids): asserts that the nearest legal case does not fire them")
