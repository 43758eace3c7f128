import tempfile

import pytest

from neardup.engine.session.log import spark_log
from neardup.settings.running import Connecting


def test_a_failure_that_follows_ctrl_c_is_an_interruption_and_leaves_no_log(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(KeyboardInterrupt), spark_log(Connecting()):
        try:
            raise KeyboardInterrupt
        finally:
            raise ConnectionError("the JVM has gone")
    assert not list(tmp_path.iterdir())
