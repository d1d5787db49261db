"""report --html, in a browser."""
import contextlib
import json

import pytest

from support.browser import Page

pytestmark = pytest.mark.needs("chromium")

SHOP = r"""
#include <stdlib.h>
#include <unistd.h>

__attribute__((noipa)) int nap(int microseconds) { return usleep(microseconds) + 1; }
__attribute__((noipa)) int quick(int n) { return getppid() > 0 ? n : 0; }
__attribute__((noipa)) int serve(int microseconds) { return nap(microseconds) + 1; }

int main(int argc, char** argv) {
    for (int n = 0; n < 1200; n++) quick(n);
    for (int n = 0; n < 2; n++) serve(1000);
    serve(argc > 1 ? atoi(argv[1]) : 300000);
}
"""

HOSTILE_TEXT = "</script><script>window.hit=1</script><!--<img src=x>"
HOSTILE_NAME = "f</script><script>alert``</script>{{script}}"
HOSTILE = f"""
__attribute__((noipa)) int victim(const char* text) {{ volatile int n = *text; return n + *text; }}
int main(void) {{ return victim("{HOSTILE_TEXT}") == 0; }}
"""

MANY = r"""
volatile int sink;
__attribute__((noipa)) int tick(int n) { return sink += n; }
int main(void) { for (int n = 0; n < 10000; n++) tick(n); }
"""

NAMES = "#rows td.text"


@pytest.fixture
def page_of(tool):
    with contextlib.ExitStack() as cleanup:
        def show(*source):
            path = tool.directory / "report.html"
            tool("report", *source, "--html", path)
            page = cleanup.enter_context(contextlib.closing(Page(tool, path)))
            assert page.requests == [path.as_uri()]
            return page
        yield show


def list_longest_calls(page):
    page.value("{ const kind = byId('slowest-kind'); kind.value = 'slowest'; "
               "kind.dispatchEvent(new Event('change')); }")


def test_table_histogram_flame_graph_and_slowest_calls(build, tool, page_of):
    recording = tool.profile(build.c(SHOP), "serve microseconds $retval", "nap", "quick",
                             options=["--callers"])
    page = page_of(recording.path, "--sum", "microseconds / 2")
    assert page.texts("#facts")[0].startswith("1,206 calls in")
    list_longest_calls(page)
    assert page.texts("#slowest-rows td.text")[0].startswith(
        "serve(microseconds=300000) = 2 from main (prog.c:")

    page.click("th[data-key=name]")
    assert page.texts(NAMES) == ["nap", "quick", "serve"]
    assert page.texts("#rows td.calls") == ["3", "1,200", "3"]
    assert page.texts("#rows td.sum") == ["-", "-", "151,000"]
    page.click("th[data-key=name]")
    assert page.texts(NAMES) == ["serve", "quick", "nap"]

    page.click("#rows tr[data-place='1']")
    assert page.texts("#detail h3") == ["quick"]
    bars = [title.split(": ")[1].split()[0] for title in page.texts("#detail rect title")]
    assert sum(int(bar.replace(",", "")) for bar in bars) == 1200

    page.click("#flame-canvas", x=10, y=50)  # below "all" and serve
    assert " · 3 calls · " in page.texts("#flame-status")[0]
    assert page.texts("#detail h3") == ["nap"]

    assert page.texts("#history-name") == ["nap"]
    assert page.value("report.rows.map(row => row.history.reduce((sum, cell) => sum + cell[1], 0) "
                      "== row.calls)") == [True] * 3
    page.search("SER")
    assert page.texts(NAMES) == ["serve"]
    assert len(page.texts("#slowest-rows tr")) == 3
    assert page.texts("#detail ol code")[0] == "serve(microseconds=300000) = 2"
    assert page.texts("#detail ul code")[0].startswith("main (prog.c:")
    assert page.value("byId('ranks').hidden")
    assert page.problems == []


def test_calls_under_the_resolution_share_a_bar(build, tool, page_of):
    path = tool.profile(build.c(MANY), "tick").path
    manifest = json.loads((path / "part-0/part.json").read_text())
    manifest["calibration"]["resolution_ns"] = 4_000_000_000
    (path / "part-0/part.json").write_text(json.dumps(manifest))
    assert page_of(path).texts("#detail rect title") == ["<4.00 s: 10,000 calls"]


def test_names_and_strings_stay_text(build, tool, page_of):
    directory = build.script(f"""
        gcc -O2 -c prog.c
        objcopy --redefine-sym 'victim={HOSTILE_NAME}' prog.o
        gcc prog.o -o prog""", {"prog.c": HOSTILE})
    command = [directory / "prog", "</title><script>window.hit=3</script>"]
    recording = tool.profile(directory / "prog", "* text=+0($arg1):string", command=command)
    name = HOSTILE_NAME
    page = page_of(recording.path)
    assert page.texts("#slowest-rows tr") == []  # one call cannot be unusual
    list_longest_calls(page)
    page.search("script")
    assert page.texts(NAMES) == page.texts("#detail h3") == [name]
    assert page.texts("#slowest-rows td.text") == [f'{name}(text="{HOSTILE_TEXT}")']
    assert command[1] in page.value("document.title")
    assert page.value("[document.scripts.length, document.images.length]") == [2, 0]
    assert page.value("window.hit") is None
    assert page.problems == []


def test_spread_between_ranks(build, tool, page_of):
    program = build.c(SHOP)
    for rank, microseconds in enumerate([1000, 1000, 900000]):
        tool("run", "-o", f"rank{rank}", program, "nap", "--", program, microseconds,
             env={"PMI_RANK": rank, "PMI_SIZE": 3})
    page = page_of("rank0", "rank1", "rank2")
    name, _least, _mean, _most, _imbalance, slowest_rank, _bar = page.texts("#rank-rows td")
    assert (name, slowest_rank) == ("nap", "2")
    assert page.value("document.querySelector('.rank-bars path').getAttribute('d')").count("M") == 3
    assert page.texts("#slowest-rows td.thread")[0].startswith("rank 2")

    page.ask("Emulation.setDeviceMetricsOverride", width=400, height=800, deviceScaleFactor=1,
             mobile=False)
    for table in ("#scroller", "#ranks .list", "#slowest .list"):
        box = f"document.querySelector('{table}')"
        assert page.value(f"{box}.scrollWidth == {box}.clientWidth")
        assert page.value(f"{box}.querySelector('td.text').clientWidth") > 120

    tool("report", "rank0", "--sort", "p99", "--html", "sorted.html")
    page.open(tool.directory / "sorted.html")
    assert page.value("[...byId('headings').children].filter(cell => cell.clientWidth)"
                      ".map(cell => cell.dataset.key)") == ["name", "calls", "total", "p99"]


def test_a_probe_set_before_and_after_its_first_call(build, tool, page_of):
    program = build.c(SHOP)
    tool("add", "--count", program, "quick")
    page = page_of()
    assert "No probe was hit" in page.texts("#warnings")[0]
    tool.execute(program, 1)
    tool("report", "--html", "again.html")
    page.open(tool.directory / "again.html")
    assert page.texts("#rows td") == ["quick", "1,200"]
    assert page.problems == []


def test_ten_thousand_rows_make_few_elements(build, tool, page_of):
    recording = tool.profile(build.c(MANY), "tick n")
    page = page_of(recording.path, "--by", "n", "--max-keys", 10_000)
    assert page.texts("#row-count") == ["10,000"]
    page.click("th[data-key=name]")
    page.value("""new Promise(done => {
        byId('scroller').addEventListener('scroll', () => done());
        byId('scroller').scrollTop = 1e9; })""")
    assert page.texts(NAMES)[-1] == "tick  n=9999"
    assert page.value("document.querySelectorAll('*').length") < 2000
    page.search("n=777")
    assert page.texts(NAMES) == [f"tick  n={n}" for n in [777, *range(7770, 7780)]]
    assert page.problems == []


def test_frames_too_narrow_to_draw_share_one(build, tool, page_of):
    rare = [f"once{n}" for n in range(100)]
    program = build.c("".join(f"void {name}(void) {{}}\n" for name in ["often", *rare])
                      + "int main(void) { for (int n = 0; n < 9900; n++) often();"
                      + "".join(f"{name}();" for name in rare) + "}", "-g -O0")
    page = page_of(tool.profile(program, "often", "once*", options=["--count"]).path)
    page.click("#flame-canvas", x=page.value("byId('flame-canvas').clientWidth") - 3, y=30)
    assert page.texts("#flame-status") == ["1.0% · 100 calls · 100 smaller"]
    page.click("#flame-canvas", x=3, y=50)
    assert page.texts("#detail h3")[0].startswith("once")
    assert page.problems == []
