"""The fixtures `build` and `tool`, and the meaning of the markers in pytest.ini."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import current_go, leftovers, machine
from support.programs import Builder
from support.tool import Tool


class ProgramsAreBuilt(pytest.skip.Exception):
    """Ends a test that runs only to fill the cache for a guest."""


class NoCurrentGo(pytest.skip.Exception):
    """The one skip that CI allows, since Debian has no package that would mend it."""


def pytest_addoption(parser):
    parser.addoption("--prepare-guest", metavar="FILE", type=Path,
                     help="only build the programs of a guest's tests, and list them in FILE")
    parser.addoption("--prepared", metavar="FILE", type=Path,
                     help="in a guest, read only the files of tests that FILE lists")
    parser.addoption("--lean", action="store_true",
                     help="run a parametrised test with its first parameters only, as guests do")


def suits_guest(item):
    lacks_root = machine.IN_GUEST and os.geteuid() != 0 and item.get_closest_marker("root")
    host_marks = ("host_only", "needs", "current_go")
    return not (lacks_root or any(map(item.get_closest_marker, host_marks)))


def suits_host(item):
    return not item.get_closest_marker("guest_only")


def suits_machine(item):
    return all(mark.args == (machine.ARCH,) for mark in item.iter_markers("machine"))


def first_variants(items):
    seen = set()
    for item in items:
        if item.function not in seen or item.get_closest_marker("every_variant"):
            yield item
        seen.add(item.function)


def pytest_ignore_collect(collection_path, config):
    listing = config.getoption("--prepared")
    if listing and collection_path.match("test_*.py"):
        return str(collection_path) not in listing.read_text().splitlines() or None
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.parent.name in ("live", "cases"):
            item.add_marker("kernel")
    for_guest = machine.IN_GUEST or config.getoption("--prepare-guest")
    kept = list(filter(suits_guest if for_guest else suits_host, filter(suits_machine, items)))
    if for_guest or config.getoption("--lean"):
        kept = list(first_variants(kept))
    config.hook.pytest_deselected(items=[item for item in items if item not in kept])
    items[:] = kept


def add_to_listing(listing, paths):
    with open(listing, "a") as file:
        file.writelines(f"{path}\n" for path in paths)


def pytest_runtest_setup(item):
    if listing := item.config.getoption("--prepare-guest"):
        add_to_listing(listing, [item.path])
        if "build" not in item.fixturenames:
            raise ProgramsAreBuilt("nothing to build")
        return
    if item.get_closest_marker("kernel") and machine.why_no_uprobes():
        pytest.skip(machine.why_no_uprobes())
    if item.get_closest_marker("root") and os.geteuid() != 0:
        pytest.skip("needs root")
    if item.get_closest_marker("current_go") and not current_go.find():
        raise NoCurrentGo(current_go.MISSING)
    for marker in item.iter_markers("needs"):
        for program in marker.args:
            if not shutil.which(program):
                pytest.skip(f"needs {program}")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    allowed = (ProgramsAreBuilt, NoCurrentGo)
    if report.skipped and machine.IN_CI and not call.excinfo.errisinstance(allowed):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {call.excinfo.value}"


@pytest.fixture
def tmp_path():
    """Unlike pytest's own, a short path that other users can reach, removed after the test."""
    with tempfile.TemporaryDirectory(prefix="upc-test-") as name:
        os.chmod(name, 0o755)
        yield Path(name).resolve()


@pytest.fixture
def build(request, tmp_path):
    builder = Builder(tmp_path)
    yield builder
    if listing := request.config.getoption("--prepare-guest"):
        add_to_listing(listing, builder.entries)


@pytest.fixture(params=["go", pytest.param("current_go", marks=pytest.mark.current_go)])
def any_go(request, build):
    """`build.go`, and then `build.current_go`."""
    return getattr(build, request.param)


@pytest.fixture
def tool(request, tmp_path):
    preparing = request.config.getoption("--prepare-guest")

    def before_command():
        if preparing:
            raise ProgramsAreBuilt("built")

    runner = Tool(tmp_path, tmp_path / "state", before_command)
    yield runner
    if not preparing:
        left = leftovers.clean_up(runner)
        assert not left, "the test left this in the kernel"
