"""A module includes only lower layers, and a library only where it is needed."""
import re

import pytest

from support import ROOT

LAYERS = [
    {"base"},
    {"model"},
    {"spec", "machine"},
    {"x86_64"},
    {"backends"},
    {"elf"},
    {"dwarf", "types", "filter", "tracefs", "recording"},
    {"code"},
    {"resolve", "pairing"},
    {"values", "statistics", "stacks"},
    {"output", "plan"},
    {"process"},
    {"install"},
    {"calibration", "perf"},
    {"runs", "sets", "admin"},
    {"exports"},
    {"cli"},
]
LAYER_OF = {module: level for level, modules in enumerate(LAYERS) for module in modules}

# The start of a library's headers, and the modules that may include them.
LIBRARY_USERS = {
    ("CLI/",): {"cli"},
    ("Zydis/",): {"x86_64"},
    ("bpf/",): {"types"},
    ("libelf.h", "gelf.h", "lzma.h"): {"elf", "dwarf"},
    ("elfutils/", "dwarf.h"): {"elf", "dwarf"},
    ("tracefs.h", "tracefs/"): {"tracefs"},
    ("traceevent/", "event-parse.h", "kbuffer.h"): {"recording", "tracefs"},
}


def includes(pattern):
    """(file, its module, header) for each #include in the files that match."""
    return [(str(path.relative_to(ROOT)), path.parent.name, header)
            for path in ROOT.glob(pattern)
            for header in re.findall(r'^#include [<"](.*?)[">]', path.read_text(), re.MULTILINE)]


PUBLIC = includes("include/uprobe-count/*/*")
ALL = PUBLIC + includes("src/*/*.[ch]*")


def test_every_module_has_a_layer():
    assert {module for _, module, _ in ALL} == set(LAYER_OF)


def test_modules_include_only_lower_layers():
    uses = [(file, module, header.split("/")[1]) for file, module, header in ALL
            if header.startswith("uprobe-count/")]
    assert uses
    assert [(file, used) for file, module, used in uses
            if used != module and LAYER_OF[used] >= LAYER_OF[module]] == []


def test_no_module_reaches_into_anothers_private_headers():
    assert [(file, header) for file, _, header in ALL if ".." in header] == []


@pytest.mark.parametrize("headers", LIBRARY_USERS, ids=lambda headers: headers[0])
def test_a_library_stays_inside_its_modules(headers):
    assert [file for file, _, header in PUBLIC if header.startswith(headers)] == []
    assert {module for _, module, header in ALL
            if header.startswith(headers)} <= LIBRARY_USERS[headers]
