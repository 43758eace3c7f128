from tests.deployment.conftest import start, tangle  # noqa: F401
