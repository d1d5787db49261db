"""What a build says of libraries that are missing or too old."""
import shutil
import subprocess
from pathlib import Path

import pytest

from support import ROOT

pytestmark = pytest.mark.needs("g++", "pkg-config")


def check(tool, *flags, **settings):
    return tool.execute(ROOT / "tools/check-libraries", "build", "g++", *flags, **settings).stderr


def test_an_old_library_is_told_by_version_and_the_static_file_offered(tool, tmp_path):
    (tmp_path / "libtracefs.pc").write_text("Name: libtracefs\nDescription: old\nVersion: 1.3.1\n")
    (tmp_path / "libbpf.pc").write_text("Name: libbpf\nDescription: new\nVersion: 1.10\n")
    said = check(tool, status=1, env={"PKG_CONFIG_PATH": tmp_path})
    assert "libtracefs must be 1.6 or later, and is 1.3.1" in said and "libbpf" not in said
    assert "make static" in said


def test_a_missing_library_is_told_by_package(tool, tmp_path):
    said = check(tool, status=1, env={"PKG_CONFIG_LIBDIR": tmp_path})
    assert "apt-get install libbpf-dev " in said and "libiberty" not in said


def test_the_demangler_is_found_where_red_hat_puts_it(tool, tmp_path):
    listing = subprocess.run(["g++", "-E", "-v", "-xc++", "/dev/null"], capture_output=True,
                             text=True).stderr
    searched = listing.split("<...> search starts here:")[1].split("End of search")[0].split()
    for entry in Path("/usr/include").iterdir():
        if entry.name != "libiberty":
            (tmp_path / entry.name).symlink_to(entry)
    flags = ["-nostdinc", *(f"-isystem{tmp_path if path == '/usr/include' else path}"
                            for path in searched)]
    assert "apt-get install libiberty-dev" in check(tool, *flags, status=1)
    shutil.copy("/usr/include/libiberty/demangle.h", tmp_path)
    assert check(tool, *flags) == ""
