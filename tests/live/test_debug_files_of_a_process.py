"""With -p, the debug file is that of the BINARY that the process sees."""
import pytest

from support.worker import attach

SOURCE = r"""
    #include <stdio.h>
    __attribute__((noipa)) static int knock(int door) { return door + SALT; }
    int main(void) {
        puts("ready");
        fflush(stdout);
        getchar();
        for (int door = 1; door <= 3; door++) knock(door);
    }
"""
SCRIPT = """
    mkdir inner seen
    gcc -g -O2 -DSALT=1 prog.c -o inner/prog
    gcc -g -O0 -DSALT=2 prog.c -o seen/prog
    cd inner
    objcopy --only-keep-debug prog real.debug
    ln -s real.debug prog.debug
    objcopy --strip-all --add-gnu-debuglink=prog.debug prog
"""


def attach_and_release(tool, process, binary):
    tracer = attach(tool, "-o", "rec", "-p", process.pid, binary, "knock door")
    tool.finish(process, input="\n")
    tool.finish(tracer)
    return tool.figures("rec").values("door")


@pytest.mark.root
@pytest.mark.needs("unshare")
def test_another_mount_namespace(tool, build):
    directory = build.script(SCRIPT, {"prog.c": SOURCE})
    process = tool.spawn("unshare", "-m", "sh", "-c", "mount --bind inner seen; exec seen/prog")
    assert process.stdout.readline() == "ready\n"
    assert attach_and_release(tool, process, directory / "seen/prog") == [1, 2, 3]


@pytest.mark.root
def test_a_replaced_file(tool, build):
    directory = build.script(SCRIPT, {"prog.c": SOURCE})
    process = tool.spawn(directory / "inner/prog")
    assert process.stdout.readline() == "ready\n"
    (directory / "seen/prog").rename(directory / "inner/prog")
    assert attach_and_release(tool, process, "inner/prog") == [1, 2, 3]
