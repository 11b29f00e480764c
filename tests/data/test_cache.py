import stat

import numpy as np

from mouthed import Hints
from mouthed.data.cache import cached_features
from mouthed.data.loading import Source
from mouthed.data.manifest import Row


def test_the_cache_is_private_and_follows_content(tmp_path, monkeypatch, clip_file):
    monkeypatch.setenv("MOUTHED_CACHE", str(tmp_path))
    path, arrays = tmp_path / "clip.npz", dict(np.load(clip_file))

    def features():
        return cached_features(Source(path, Hints()), Row(path), {}).frames

    np.savez(path, **arrays)
    first = features()
    [entry] = (tmp_path / "features").iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (entry.parent, entry)] == [0o700, 0o600]
    np.savez(entry, frames=first + 1, moving=True, speech=(), kind="", closed=False)
    np.testing.assert_array_equal(features(), first + 1)  # so it is really used
    entry.write_bytes(entry.read_bytes()[:999])
    np.testing.assert_array_equal(features(), first)
    np.savez(path, **arrays | {"fps": 15})
    assert len(features()) > 1.9 * len(first)
