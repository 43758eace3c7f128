import pytest

from neardup.io.formats import streams


@pytest.fixture(scope="module", params=[5, None], ids=["tiny blocks", "usual blocks"])
def any_blocks(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param:
            patch.setattr(streams, "_FIRST_BLOCK", request.param)
            patch.setattr(streams, "_BLOCK", request.param)
        yield
