"""The least that the kernel can charge: hand-written probes in one event of each kind."""
import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmark.workshop import Unavailable, Workshop

GROUP = f"uprobe_count_bench_{os.getpid()}"
HEADING = re.compile(r"([0-9a-f]+) <(\w+)> \(File Offset: 0x([0-9a-f]+)\):")
PUSH = re.compile(r"\s*([0-9a-f]+):\s+push\s+%r")


def tracefs() -> Path:
    for root in map(Path, ("/sys/kernel/tracing", "/sys/kernel/debug/tracing")):
        if (root / "uprobe_events").exists():
            return root
    raise Unavailable("there are no uprobe events here; see `uprobe-count doctor`")


def first_pushes(workshop: Workshop, program: Path, prefix: str) -> list[int]:
    """The file offset of the first push of each function whose name begins so."""
    offsets = []
    shift = None
    listing = workshop.execute("objdump", "-dF", "--no-show-raw-insn", program).stdout
    for line in listing.splitlines():
        if heading := HEADING.match(line):
            wanted = heading[2].startswith(prefix)
            shift = int(heading[3], 16) - int(heading[1], 16) if wanted else None
        elif shift is not None and (push := PUSH.match(line)):
            offsets.append(int(push[1], 16) + shift)
            shift = None
    return offsets


def append(path: Path, lines: Sequence[str]) -> None:
    # Never O_TRUNC, which on uprobe_events deletes everybody's events.
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
    try:
        for line in lines:
            os.write(descriptor, f"{line}\n".encode())
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def defined(name: str, program: Path, offsets: Sequence[int], kinds: str) -> Iterator[list[str]]:
    """An event for each of `kinds` ("p", "pr") with all the offsets. Gives them as GROUP:EVENT."""
    events = {kind: f"{name}_{kind}" for kind in kinds}
    definitions = tracefs() / "uprobe_events"
    try:
        append(definitions, [f"{kind}:{GROUP}/{event} {program}:{offset:#x}"
                             for kind, event in events.items() for offset in offsets])
        yield [f"{GROUP}:{event}" for event in events.values()]
    finally:
        for event in events.values():
            with contextlib.suppress(FileNotFoundError):
                append(definitions, [f"-:{GROUP}/{event}"])


@contextlib.contextmanager
def probes(program: Path, offsets: Sequence[int], kinds: str) -> Iterator[None]:
    """Records into an instance with the kernel's default settings, which nobody reads."""
    instance = tracefs() / "instances" / GROUP
    with defined("floor", program, offsets, kinds) as events:
        instance.mkdir()
        try:
            append(instance / "set_event", events)
            yield
        finally:
            instance.rmdir()
