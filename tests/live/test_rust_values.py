"""Rust's results, whose convention nothing documents, and its collections."""
import pytest

RESULTS = """
    #![allow(dead_code, improper_ctypes_definitions)]
    use std::convert::Infallible;
    #[derive(Debug)] pub enum Fault { Empty, TooLong(u16) }
    #[derive(Debug)] #[repr(C)] pub struct Span { from: u32, to: u32 }
    #[derive(Debug)] #[repr(C)] pub struct Id(u32);

    #[inline(never)] fn alike(n: u32) -> Result<u32, u32> { if n == 1 { Ok(7) } else { Err(n) } }
    #[inline(never)] fn mixed(n: u32) -> Result<i32, u32> { if n == 1 { Ok(-7) } else { Err(n) } }
    #[inline(never)] fn small(n: u32) -> Option<u8> { (n as u8 * 100).checked_add(100) }
    #[inline(never)] fn pair(n: u32) -> (u64, bool) { (n as u64 * 3, n == 1) }
    #[inline(never)] fn triple(n: u32) -> (u32, u32, u32) { (n, n + 1, n + 2) }
    #[inline(never)] fn span(n: u32) -> Span { Span { from: n, to: n * 5 } }
    #[inline(never)] extern "C" fn c_span(n: u32) -> Span { Span { from: n, to: n * 6 } }
    #[inline(never)] fn hidden(n: u32) -> (Id, u32) { (Id(n), n * 7) }
    #[inline(never)] fn name(n: u32) -> Option<&'static str> {
        ["", "ann"].get(n as usize).copied()
    }
    #[inline(never)] fn load(n: u32) -> Result<Vec<String>, Fault> {
        if n > 1 { return Err(Fault::TooLong(n as u16)); }
        Ok(vec![n.to_string(), "two".to_string()])
    }
    #[inline(never)] fn sure(n: u32) -> Result<u32, Infallible> { Ok(n * 9) }
    #[inline(never)] fn doomed(n: u32) -> Result<(Infallible,), String> { Err(n.to_string()) }

    fn main() {
        for n in [1, 2] {
            let n = n * std::env::args().count() as u32;
            println!("{:?} {:?}", sure(n), doomed(n));
            println!("{:?} {:?} {:?} {:?} {:?}", alike(n), mixed(n), small(n), pair(n), triple(n));
            println!("{:?} {:?} {:?} {:?}", span(n), c_span(n), hidden(n), name(n));
            println!("{:?} {}", load(n), load(n + 2).is_ok());
        }
    }
"""
RETURNED = {
    "alike": [{"Ok": 7}, {"Err": 2}],
    "mixed": [{"Ok": -7}, {"Err": 2}],
    "small": [{"Some": 200}, "None"],
    "pair": [{"__0": 3, "__1": True}, {"__0": 6, "__1": False}],
    "triple": [{"__0": 1, "__1": 2, "__2": 3}, {"__0": 2, "__1": 3, "__2": 4}],
    "span": [{"from": 1, "to": 5}, {"from": 2, "to": 10}],
    "name": [{"Some": "ann"}, "None"],
    "sure": [{"Ok": 9}, {"Ok": 18}],
    "doomed": [{"Err": "1"}, {"Err": "2"}],
    "load": [{"Ok": ["1", "two"]}] + [{"Err": {"TooLong": n}} for n in (3, 2, 4)],
}


def with_results(build, level):
    return build.rust(RESULTS, f"--edition 2021 -g -C opt-level={level}")


@pytest.mark.parametrize("level", [3, 0])
def test_results(build, tool, level):
    run = tool.profile(with_results(build, level), *(f"prog::{name} $retval" for name in RETURNED))
    for name, returned in RETURNED.items():
        assert [call["args"]["$retval"] for call in run.trace
                if call["probe"] == f"prog::{name}"] == returned, name


@pytest.mark.parametrize("function", ["c_span", "hidden"])
def test_what_only_looks_like_a_pair_is_refused(build, tool, function):
    refusal = tool("run", "--dry-run", with_results(build, 0), f"prog::{function} $retval",
                   status=125)
    assert "does not show how that is returned" in refusal.stderr


def test_a_condition_picks_the_failures(build, tool):
    program = with_results(build, 0)
    tool("run", "-o", "rec", program, "prog::load n $retval", "prog::small n $retval")

    def picked(condition):
        report = tool.json("report", "rec", "--where", condition)
        return sum(row["calls"] for row in report["probes"])

    assert picked("$retval == Err") == 3
    assert picked("$retval == None || Result::Ok == $retval") == 2
    assert picked('$retval ~ "So*"') == 1
    assert picked("$retval.Err == TooLong && $retval.Err.TooLong > 2") == 2
    assert picked('$retval.Ok.len == 2 && $retval.Ok[1] == "two"') == 1
    for condition, advice in [("$retval == 0", "for the variant"), ("$retval == Er", "'Err'"),
                              ("$retval.Er > 0", "no member 'Er'"),
                              ("$retval == Err(9)", "x.Err")]:
        assert advice in tool("report", "rec", "--where", condition, status=2).stderr

    run = tool.profile(program, "prog::load n $retval", options=["--filter", "$retval != Ok"])
    assert run.values("n") == [3, 2, 4]


OPTIMISED = """
    static mut SINK: u64 = 0;
    fn keep(n: u64) { unsafe { std::ptr::write_volatile(&mut SINK, n) } }

    // It hands the address of its result on to the formatter, and keeps no copy.
    #[inline(never)] fn check(n: u64) -> Result<u64, String> {
        if n == 1 { Ok(7) } else { Err(format!("bad {}", n)) }
    }
    #[inline(never)] fn dropped(n: u64) -> bool {
        keep(n);
        unsafe { std::ptr::read_volatile(&SINK) == 0 }
    }
    #[inline(never)] fn late(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64,
                             big: [u64; 3]) {
        for n in [a, b, c, d, e, f, g, h] { keep(n) }
        unsafe { std::arch::asm!("/* {} */", in(reg) &big) }
    }
    #[inline(never)] pub fn idle(n: u64, unused: [u64; 3]) { keep(n) }

    fn main() {
        let n = std::env::args().count() as u64;
        println!("{:?} {:?}", check(n), check(n + 1));
        dropped(n);
        late(n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, [n, 20, 30]);
        idle(n, [n, 20, 30]);
    }
"""


def test_what_the_optimiser_moves_or_drops(build, tool):
    run = tool.profile(build.rust(OPTIMISED, "--edition 2021 -g -O"), "prog::check $retval",
                       "prog::late big", "prog::droppe[d] $retval", "prog::idl[e] unused")
    assert run.counts("prog::check") == (2, 2)
    *checked, dropped = run.values("$retval")
    assert checked == [{"Ok": 7}, {"Err": "bad 2"}]
    assert "used by no caller" in dropped["unavailable"]
    assert run.values("big") == [[1, 20, 30]]
    assert run.values("unused") == [{"unavailable": "optimised out"}]


def test_an_enum_of_wide_integers(build, tool):
    source = """
        fn halve(n: Option<u128>) -> Option<u128> { n.map(|n| n / 2) }
        fn main() { halve(Some(1 << 100)); halve(None); }
    """
    run = tool.profile(build.rust(source, "-g"), "prog::halve n")
    assert run.values("n") == [{"Some": 1 << 100}, "None"]


def test_a_moved_value_is_read_at_the_entry(build, tool):
    source = """
        fn take(name: String, sizes: Vec<u8>) { println!("{} {:?}", name, sizes) }
        fn main() { take("ann".into(), vec![1, 2]) }
    """
    run = tool.profile(build.rust(source, "-g"), "prog::take name sizes")
    assert run.trace[0]["args"] == {"name": "ann", "sizes": [1, 2]}


COLLECTIONS = """
    pub struct Order { id: u8, sizes: Vec<i16>, path: std::path::PathBuf }

    #[inline(never)]
    pub fn pack(words: &[&str], bytes: &Vec<u8>, order: &Order, corner: &[u32; 2]) {
        println!("{:?} {:?} {} {:?} {:?} {:?}", words, bytes, order.id, order.sizes, order.path,
                 corner);
    }

    fn main() {
        let order = |sizes| Order { id: 7, sizes, path: "/tmp".into() };
        let mut bytes = b"high".to_vec();
        bytes.truncate(2);
        pack(&["a", "bc"], &bytes, &order(vec![-1, 2]), &[3, 4]);
        pack(&[], &vec![b'x'; 70], &order(Vec::new()), &[5, 6]);
    }
"""


def test_collections_show_their_elements(build, tool):
    run = tool.profile(build.rust(COLLECTIONS, "-g"), "prog::pack words words[1] bytes bytes.len "
                       "text=bytes:string few=bytes:u8[3] *order order.sizes[1] corner corner[1]")
    first, second = (call["args"] for call in run.trace)
    assert first == {
        "words": ["a", "bc"], "words[1]": "bc", "bytes": [104, 105], "bytes.len": 2, "text": "hi",
        "few": [104, 105], "*order": {"id": 7, "sizes": [-1, 2], "path": "/tmp"},
        "order.sizes[1]": 2, "corner": [3, 4], "corner[1]": 4}
    assert second["words"] == second["*order"]["sizes"] == []
    assert second["words[1]"] == second["order.sizes[1]"] == {"unavailable": "past the length of 0"}
    assert second["bytes"] == [120] * 64 + [{"unavailable": "6 more, past the limit of one value"}]
    assert second["text"] == {"truncated": "x" * 64}
