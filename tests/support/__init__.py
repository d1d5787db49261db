"""The harness of the end-to-end tests. Documentation/contributing.md shows how to use it."""
import pytest

pytest.register_assert_rewrite("support.tool")

from support.machine import IN_GUEST, ROOT, TOOL  # noqa: E402
from support.programs import line_of  # noqa: E402
from support.tool import wait_until  # noqa: E402

__all__ = ["IN_GUEST", "ROOT", "TOOL", "line_of", "wait_until"]
