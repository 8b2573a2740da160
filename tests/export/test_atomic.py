import os
import signal
import stat
import subprocess
import sys

import pytest

from tsuyaku_export import atomic
from tsuyaku_export.atomic import atomic_file, atomic_folder, clean_up_after_kills


def names(folder):
    return sorted(path.name for path in folder.rglob("*"))


def write_folder(destination, name):
    with atomic_folder(destination) as draft:
        (draft / name).touch()


def run_writer(folder, code):
    head = "import signal, pathlib; from tsuyaku_export import atomic; Path = pathlib.Path\n"
    return subprocess.run([sys.executable, "-c", head + code], cwd=folder, check=False).returncode


@pytest.fixture(params=["one exchange", "two renames"])
def either_way(request, monkeypatch):
    if request.param == "two renames":
        monkeypatch.setattr(atomic, "_exchange", lambda *_: False)


@pytest.mark.usefixtures("either_way")
def test_a_folder_is_replaced_only_if_the_write_succeeds(tmp_path):
    write_folder(tmp_path / "model", "first")
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model") as draft:
        (draft / "failed").touch()
        raise KeyboardInterrupt
    assert names(tmp_path) == ["first", "model"]
    write_folder(tmp_path / "model", "second")
    assert names(tmp_path) == ["model", "second"]
    assert signal.getsignal(signal.SIGTERM) is not atomic._terminate


def test_a_replaced_file_keeps_its_mode_its_owner_and_the_links_to_it(tmp_path):
    path, link = tmp_path / ("猫" * 80), tmp_path / "link"
    path.write_text("old")
    path.chmod(0o640)
    link.symlink_to(path)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    before = path.stat()
    with atomic_file(link) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    after = path.stat()
    assert (path.read_text(), link.is_symlink(), len(names(tmp_path))) == ("new", True, 2)
    assert stat.S_IMODE(after.st_mode) == 0o640
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
    assert after.st_mtime > 0


def test_an_error_names_the_destination_and_not_the_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as caught, atomic_file(tmp_path / "absent/out.txt"):
        pass
    assert caught.value.filename == str(tmp_path / "absent/out.txt")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_draft_outlasts_sigterm_or_the_next_write_after_a_kill(tmp_path, number):
    code = f"""
with atomic.atomic_file(Path("file")) as file, atomic.atomic_folder(Path("folder")):
    file.touch()
    signal.raise_signal({int(number)})"""
    assert run_writer(tmp_path, code) == -number
    assert bool(names(tmp_path)) == (number == signal.SIGKILL)
    with atomic_file(tmp_path / "another") as draft:
        draft.touch()
    assert names(tmp_path) == ["another"]


def test_sigterm_to_a_forked_child_spares_the_parents_draft(tmp_path):
    code = """
import os
with atomic.atomic_folder(Path("model")) as draft:
    (draft / "new").touch()
    if not os.fork():
        signal.raise_signal(signal.SIGTERM)
    os.wait()"""
    assert run_writer(tmp_path, code) == 0
    assert names(tmp_path) == ["model", "new"]


def test_the_draft_of_a_living_writer_is_left_alone(tmp_path):
    with atomic_folder(tmp_path / "slow") as draft:
        (draft / "a").touch()
        write_folder(tmp_path / "fast", "b")
    assert names(tmp_path) == ["a", "b", "fast", "slow"]


KILLED_AFTER_ONE_RENAME = """
rename = Path.rename
Path.rename = lambda *paths: (rename(*paths), signal.raise_signal(signal.SIGKILL))
with atomic.atomic_folder(Path("model")) as draft:
    (draft / "new").touch()"""


@pytest.mark.skipif(sys.platform != "linux", reason="renameat2 is Linux's")
def test_a_folder_is_never_absent_while_it_is_replaced(tmp_path):
    write_folder(tmp_path / "model", "old")
    assert run_writer(tmp_path, KILLED_AFTER_ONE_RENAME) == 0
    assert names(tmp_path) == ["model", "new"]


def test_without_an_exchange_a_kill_between_the_renames_is_undone(tmp_path):
    write_folder(tmp_path / "model", "old")
    code = "atomic._exchange = lambda *_: False" + KILLED_AFTER_ONE_RENAME
    assert run_writer(tmp_path, code) == -signal.SIGKILL
    clean_up_after_kills(tmp_path)
    assert names(tmp_path) == ["model", "old"]
