"""A module includes only lower layers, and a library only where it is needed."""
import re
from collections import defaultdict

import pytest

from support import ROOT

LAYERS = [
    {"base"},
    {"model"},
    {"spec", "machine"},
    {"x86_64", "arm64"},
    {"backends"},
    {"elf"},
    {"dwarf", "types", "filter", "recording"},
    {"code", "tracefs"},
    {"resolve", "pairing"},
    {"values", "statistics", "stacks"},
    {"output", "plan", "folding"},
    {"exports", "process"},
    {"install"},
    {"calibration", "perf", "drill"},
    {"runs", "sets", "admin"},
    {"cli"},
]
LAYER_OF = {module: level for level, modules in enumerate(LAYERS) for module in modules}

# The start of a library's headers, and the modules that may include them.
LIBRARY_USERS = {
    ("CLI/",): {"cli"},
    ("Zydis/",): {"x86_64"},
    ("capstone/",): {"arm64"},
    ("bpf/",): {"types"},
    ("libelf.h", "gelf.h", "lzma.h"): {"elf", "dwarf"},
    ("elfutils/", "dwarf.h"): {"elf", "dwarf"},
    ("tracefs.h", "tracefs/"): {"tracefs"},
    ("traceevent/", "event-parse.h", "kbuffer.h"): {"recording", "tracefs"},
}

# Its registers, instructions, opcodes and relocations, in code and in comments alike. Only %sp has
# the same name on other machines.
X86_64 = re.compile(r"""
    %(?:[re]?(?:[abcd]x|[sd]i|bp|ip|flags)|[re]sp|r(?:8|9|1[0-5])[dwb]?|[fg]s)\b
  | \b(?:[re](?:[abcd]x|[sd]i|[sb]p|ip)|r1[0-5]|[xyz]mm\d*|x87)\b
  | "(?:[abcd]x|[sd]i|bp|ip)"
  | \b(?:endbr64|int3|movabs|movslq|lea|jmp|ud2)\b
  | (?:\b0x|\\x)(?:c3|cc|e8|e9|eb)\b
  | R_X86_64 | x86_64 | __x86_ | Zydis
""", re.VERBOSE)
# The back end, the list of back ends, what runs on the host itself, and the reader of recordings
# that name no machine.
MAY_KNOW_X86_64 = ("src/x86_64/", "include/uprobe-count/x86_64/", "src/backends/",
                   "include/uprobe-count/calibration/host_routines.",
                   "src/calibration/host_routines.", "src/process/host_system_call.",
                   "src/recording/format_1.")

ARM64 = re.compile(r"""%(?:[xw]\d+|lr|pstate)\b | "arm64" | R_AARCH64 | aarch64""", re.VERBOSE)
MAY_KNOW_ARM64 = tuple(path.replace("x86_64", "arm64") for path in MAY_KNOW_X86_64)

SOURCES = {str(path.relative_to(ROOT)): path.read_text()
           for pattern in ("include/uprobe-count/*/*", "src/*/*.[ch]*")
           for path in ROOT.glob(pattern)}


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


def test_a_public_header_serves_another_module():
    """Another module includes it, by itself or by way of another header."""
    served = {header for _, module, header in ALL if header.split("/")[1:2] != [module]}
    while more := {header for file, _, header in PUBLIC
                   if file.removeprefix("include/") in served} - served:
        served |= more
    assert [file for file in SOURCES
            if file.startswith("include/") and file.removeprefix("include/") not in served] == []


def test_a_type_name_means_one_thing():
    modules_of = defaultdict(set)
    for file, text in SOURCES.items():
        if file.endswith(".hpp"):
            for name in re.findall(r"^(?:struct|class|enum class) (\w+)(?: final)?(?: : .*)? \{",
                                   text, re.MULTILINE):
                modules_of[name].add(file.split("/")[-2])
    assert "Machine" in modules_of
    assert {name: modules for name, modules in modules_of.items() if len(modules) > 1} == {}


def test_x86_64_stays_in_its_back_end():
    found = {file: X86_64.findall(text) for file, text in SOURCES.items()}
    assert all(found[file] for file in SOURCES if file.startswith("src/x86_64/"))
    assert {file: words for file, words in found.items()
            if words and not file.startswith(MAY_KNOW_X86_64)} == {}


def test_arm64_stays_in_its_back_end():
    named = {file for file, text in SOURCES.items() if ARM64.search(text)}
    assert any(file.startswith("src/arm64/") for file in named)
    assert {file for file in named
            if not file.startswith((*MAY_KNOW_ARM64, "src/x86_64/cpu_features."))} == set()
