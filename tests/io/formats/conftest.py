import pytest

from neardup.io.formats import streams


@pytest.fixture(scope="module", params=[5, None], ids=["tiny buffers", "usual buffers"])
def any_buffers(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.param:
            patch.setattr(streams, "_FIRST_BUFFER", request.param)
            patch.setattr(streams, "_BUFFER", request.param)
        yield
