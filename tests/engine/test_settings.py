import pytest

from neardup.engine.settings import temporary_settings

OWN, FREE, LATER = (f"spark.neardup.test.{name}" for name in ("own", "free", "later"))


@pytest.mark.parametrize(("overriding", "meanwhile"), [(False, "the user's"), (True, "ours")])
def test_settings_are_put_back_even_after_an_error(spark, configure, overriding, meanwhile):
    configure(OWN, "the user's")
    with (
        pytest.raises(KeyError),
        temporary_settings(spark, {OWN: "ours", FREE: "ours", LATER: None}, overriding=overriding),
    ):
        assert [spark.conf.get(key, None) for key in (OWN, FREE, LATER)] == [meanwhile, "ours", None]
        spark.conf.set(LATER, "a reader's")
        raise KeyError
    assert [spark.conf.get(key, None) for key in (OWN, FREE, LATER)] == ["the user's", None, None]
