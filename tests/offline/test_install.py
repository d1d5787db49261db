"""`make install` gives a whole program, and `make uninstall` takes all of it away."""
import pytest

from support import ROOT, TOOL


@pytest.mark.needs("make")
def test_install_and_uninstall(tool, tmp_path):
    def make(target):
        tool.execute("make", "-C", ROOT, f"PROGRAM={TOOL}", f"--assume-old={TOOL}", target,
                     f"DESTDIR={tmp_path}/Ann's stage", "PREFIX=/opt/tools", env={"MAKEFLAGS": ""})

    prefix = tmp_path / "Ann's stage/opt/tools"
    make("install")
    assert tool.execute(prefix / "bin/uprobe-count", "--help").stdout == tool("--help").stdout
    for path in ("man/man1/uprobe-count.1", "man/man1/uprobe-count-run.1",
                 "man/man7/uprobe-count-probes.7", "bash-completion/completions/uprobe-count",
                 "zsh/site-functions/_uprobe-count", "doc/uprobe-count/tutorial.md"):
        assert (prefix / "share" / path).stat().st_size > 0
    make("uninstall")
    assert [path for path in prefix.rglob("*") if not path.is_dir()] == []
