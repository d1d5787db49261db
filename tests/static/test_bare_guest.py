"""The static file, on a machine with no library, locale or terminfo. `make test-static` runs it."""
import os
import re
import subprocess

from support import ARCH, ROOT, TOOL, per_machine

MAX_BYTES = 15_000_000

WIDE = """
#include <unistd.h>
__attribute__((noipa)) int 眠る(void) { return usleep(100000); }
int main(void) { for (int i = 0; i < 8; i++) 眠る(); }
"""

SCRIPT = r"""
set -e
step() {{ printf '\n== %s\n' "$1"; }}
step files
find / -xdev -name '*.so*' -o -name terminfo -o -name locale
step demo
sh {demo} {tool} ./shop
step doctor
{tool} doctor
step bench
{tool} bench --duration 0.1
step top
{tool} top --interval 0.1 -o recording ./wide 眠る <> "$GUEST_TERMINAL" >&0 2>&0
step page
{tool} report recording --html page.html
grep -c '<html' page.html
step utf-16
printf '\377\376m\0a\0i\0n\0' > probes
{tool} add --dry-run ./wide -f probes
step sudo
SUDO_UID=1000 SUDO_GID=1000 {tool} run -q ./shop handle -- sh -c 'echo $USER $HOME $(id -G)'
step delegated
{tool} delegate tracers
su tester -c '{tool} run ./shop handle'
"""


def test_it_is_one_small_file():
    assert TOOL.stat().st_size < MAX_BYTES
    headers = subprocess.check_output(["readelf", "--segments", "--dynamic", TOOL], text=True)
    assert "INTERP" not in headers and "NEEDED" not in headers
    notices = (TOOL.parent / "NOTICES").read_text()
    assert all(f"\n    {name} " in notices for name in ("glibc", "elfutils", "libtracefs", "zydis"))


def test_the_demo_and_the_other_commands(build, tmp_path):
    build.c((ROOT / "tools/demo/shop.c").read_text(), "-g -O2 -pthread -static", name="shop")
    build.c(WIDE, "-g -O2 -static", name="wide")
    demo = ROOT / "tools/demo/run"
    (tmp_path / "script").write_text(SCRIPT.format(tool=TOOL, demo=demo))
    kernel = per_machine(x86_64="6.12", aarch64="6.12-16k")
    done = subprocess.run([ROOT / "tools/boot-guest", kernel, "script", TOOL, demo, "shop", "wide"],
                          cwd=tmp_path, env=os.environ | {"ARCH": ARCH}, encoding="utf-8",
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 0, done.stdout
    _, *pieces = re.split(r"\n== (\S+)\n", done.stdout)
    said = dict(zip(pieces[::2], pieces[1::2]))

    assert said["files"] == ""
    assert re.search(r" 1,000 .* handle\n(?s:.*) 4 .* book_freight\n", said["demo"])
    assert '(order->item="teapot", order->shipping=STANDARD, totals.orders=0) = 50' in said["demo"]
    assert "Ready to trace" in said["doctor"]
    assert "cannot find libc.so.6" in said["bench"] and "emulated instruction" in said["bench"]
    # The terminal is written to directly, and so may be ahead of the pipe with the headings.
    assert re.search("\033\\[\\?1049h(?s:.*)CALLS/S(?s:.*)眠る(?s:.*)\033\\[\\?1049l", done.stdout)
    assert said["page"].split()[-1] == "1"
    assert "main" in said["utf-16"]
    assert "tester /tmp 1000 1001\n" in said["sudo"]
    assert re.search(r" 1,000 .* handle\n", said["delegated"])
