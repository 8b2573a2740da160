from tsuyaku.loading.detector import open_detector


def test_tables_that_were_zeroed_in_the_cache_are_unpacked_again(tmp_path, monkeypatch):
    monkeypatch.setenv("TSUYAKU_CACHE", str(tmp_path))
    open_detector.__wrapped__()
    largest = max(tmp_path.glob("*/*.npy"), key=lambda path: path.stat().st_size)
    whole = largest.read_bytes()
    largest.write_bytes(whole[:128].ljust(len(whole), b"\0"))
    assert open_detector.__wrapped__().classify("Die Tür ist leider nicht offen.")[0] == "de"
    assert largest.read_bytes() == whole
