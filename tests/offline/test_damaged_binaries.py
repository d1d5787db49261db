"""Damage to a binary costs what it touches. It never crashes or hangs the tool."""
import random
import struct

import pytest

SOURCE = """
    #include <sys/sdt.h>
    volatile int sink;
    namespace shop {
    struct Parcel { long id; const char* name; };
    static inline int weigh(const Parcel& p) { sink = p.id; return sink + 1; }
    __attribute__((noinline)) int ship(Parcel* p, int lane) {
        STAP_PROBE1(shop, ship, lane);
        int weight = weigh(*p);
        return weight + lane;
    }
    }
    int main() { shop::Parcel p{sink, "x"}; return shop::ship(&p, sink) + shop::weigh(p); }
"""
COMMANDS = [["add", "-n", "./damaged", "ship $params", "weigh", "ship:2 $vars", "prog.cpp:9"],
            ["add", "-n", "./damaged", "*", "sdt_shop:ship"],
            ["lines", "./damaged", "ship"]]
ROUNDS = 12


def stretches(image):
    """(offset, size) of each section by name, and of the ELF headers."""
    table, = struct.unpack_from("<Q", image, 0x28)
    count, names_index = struct.unpack_from("<HH", image, 0x3c)
    headers = [struct.unpack_from("<I20xQQ", image, table + 64 * i) for i in range(count)]
    names = image[headers[names_index][1]:]
    found = {names[name:names.index(0, name)].decode(): (offset, size)
             for name, offset, size in headers if size}
    return found | {"section headers": (table, 64 * count), "segment headers": (16, 700)}


@pytest.mark.parametrize("compiler", ["g++", "clang++-16"])
@pytest.mark.parametrize("where", [".debug_info", ".debug_abbrev", ".debug_line", ".debug_",
                                   (".symtab", ".dyn", ".note", ".rela", ".gnu"),
                                   ("section", "segment")], ids=str)
def test_random_bytes(tool, build, tmp_path, compiler, where):
    image = build.cxx(SOURCE, compiler=compiler).read_bytes()
    targets = [stretch for name, stretch in stretches(image).items() if name.startswith(where)]
    chance = random.Random(f"{compiler} {where}")
    for _ in range(ROUNDS):
        damaged = bytearray(image)
        for _ in range(chance.choice([1, 4, 30])):
            offset, size = chance.choice(targets)
            byte = chance.choice([0, 255, chance.randrange(256)])
            damaged[offset + chance.randrange(size)] = byte
        (tmp_path / "damaged").write_bytes(damaged)
        for command in COMMANDS:
            done = tool(*command, status=None)
            assert done.returncode == 0 or (done.returncode == 1 and "error:" in done.stderr)
            # An exception that reaches main() is our fault, however bad the file is.
            assert "internal error" not in done.stderr and "out of memory" not in done.stderr


def test_unknown_dwarf_is_said_and_symbols_still_work(tool, build, tmp_path):
    image = bytearray(build.cxx(SOURCE).read_bytes())
    image[stretches(image)[".debug_info"][0] + 4] = 9  # the unit's version
    (tmp_path / "damaged").write_bytes(image)
    done = tool("add", "-n", "./damaged", "ship")
    assert "shop::ship" in done.stdout
    assert "damaged or of an unknown kind" in done.stderr


def test_damaged_btf_is_said_and_registers_still_work(tool, build, tmp_path):
    directory = build.script("""
        gcc -g -O2 prog.c -o prog
        pahole --btf_encode_detached=types.btf prog
        objcopy --strip-debug --add-section .BTF=types.btf prog
    """, {"prog.c": "int twice(int n) { return 2 * n; } int main(void) {}"})
    assert ".BTF" not in tool("add", "-n", directory / "prog", "twice n").stderr
    image = bytearray((directory / "prog").read_bytes())
    image[stretches(image)[".BTF"][0]] = 0  # the magic number
    (tmp_path / "damaged").write_bytes(image)
    for command, status in [(["add", "-n", "./damaged", "twice $arg1"], 0),
                            (["add", "-n", "./damaged", "twice n"], 1),
                            (["vars", "./damaged", "twice"], 1)]:
        said = tool(*command, status=status).stderr
        assert said.count("the .BTF section of") == 1 and "--btf FILE" in said
