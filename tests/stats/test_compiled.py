import importlib
import sys

import pytest

KERNEL = "from bestarm.stats.compiled import kernel\n\n@kernel\ndef double(x):\n    return 2 * x\n"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_file_in_the_cache_is_compiled_again(tmp_path, monkeypatch, suffix):
    def fresh():
        sys.modules.pop("doubling", None)
        return importlib.import_module("doubling").double

    (tmp_path / "doubling.py").write_text(KERNEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("numba.core.config.CACHE_DIR", "")
    fresh()(1)
    (stored,) = tmp_path.rglob(f"*.{suffix}")
    stored.write_bytes(b"")
    assert fresh()(2) == 4
    again = fresh()
    assert (again(3), sum(again.stats.cache_hits.values())) == (6, 1)
