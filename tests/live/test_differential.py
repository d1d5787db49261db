"""A slice of tools/differential: one program in each of its twelve builds."""
import sys

import pytest
from support import ROOT, TOOL


@pytest.mark.host_only
@pytest.mark.needs("gdb")
@pytest.mark.needs("clang-16")
def test_values_agree_with_the_program_and_with_gdb(tool):
    done = tool.execute(sys.executable, "-B", ROOT / "tools/differential", "--tool", TOOL,
                        "--count", 12, status=None, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "12 programs" in done.stdout


@pytest.mark.host_only
@pytest.mark.needs("gdb")
@pytest.mark.parametrize("language", ["fortran", "rust"])
def test_other_languages_agree_too(tool, language):
    done = tool.execute(sys.executable, "-B", ROOT / "tools/differential", "--tool", TOOL,
                        "--language", language, "--count", 4, status=None, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "4 programs" in done.stdout
