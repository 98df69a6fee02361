"""Outputs on machines that are set up as containers are."""

import errno
import os
from pathlib import Path

import pytest

pwd = pytest.importorskip("pwd")
SELECT = ("select", "log.csv", "--method", "random", "-o", "tests.csv")


@pytest.fixture
def log(cli):
    Path("log.csv").write_text("id,text,intent\njo@acme.org,play jazz,play\nal@acme.org,stop it,stop\n")


def test_a_user_with_no_home_folder_can_write_tests(cli, log, monkeypatch):
    for name in ("HOME", "XDG_STATE_HOME", "NLUDIV_MASK_KEY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert cli(*SELECT).status == 0
    assert "play jazz" in Path("tests.csv").read_text()


def test_an_output_that_is_a_mounted_file_is_written_in_its_place(cli, log, monkeypatch):
    def refuse(draft, path):
        raise OSError(errno.EBUSY, "Device or resource busy")

    Path("tests.csv").touch()
    monkeypatch.setattr(Path, "replace", refuse)
    assert cli(*SELECT).status == 0
    assert "play jazz" in Path("tests.csv").read_text()
    assert sorted(path.name for path in Path().iterdir()) == ["log.csv", "tests.csv"]


def test_a_file_that_is_replaced_keeps_its_group(cli, log):
    groups = {1} if os.getuid() == 0 else {*os.getgroups()} - {os.getgid()}
    if not groups:
        pytest.skip("the user is in only one group")
    Path("tests.csv").touch()
    os.chown("tests.csv", -1, min(groups))
    assert cli(*SELECT).status == 0
    assert Path("tests.csv").stat().st_gid == min(groups)
