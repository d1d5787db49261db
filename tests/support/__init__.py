"""The harness of the end-to-end tests. Documentation/contributing.md shows how to use it."""
import pytest

pytest.register_assert_rewrite("support.tool")

from support.machine import ARCH, IN_GUEST, OTHER_ARCH, ROOT, TOOL, per_machine  # noqa: E402
from support.programs import line_of  # noqa: E402
from support.tool import wait_until  # noqa: E402

__all__ = ["ARCH", "IN_GUEST", "OTHER_ARCH", "ROOT", "TOOL", "line_of", "per_machine",
           "wait_until"]
