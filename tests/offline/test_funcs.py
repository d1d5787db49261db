"""`funcs` lists names that `add` takes back."""
import pytest

CXX = """
    #include <string>
    #include <sys/sdt.h>
    volatile int sink;
    #define KEEP __attribute__((noipa))
    namespace shop {
    struct Shelf {
        KEEP int put(int n) { return sink = n; }
        KEEP int put(const std::string& tag) { return sink = tag.size(); }
        KEEP int operator*() const { return sink; }
        KEEP explicit operator bool() const { return sink; }
    };
    template <class T> KEEP T twice(T v) { return v + v; }
    namespace { KEEP int hidden() { return sink; } int folded() { return sink = 2; } }
    }
    int main() {
        shop::Shelf shelf;
        STAP_PROBE(shop, open);
        return shelf.put(1) + shelf.put("x") + *shelf + bool(shelf) + shop::twice(1L) +
               shop::hidden() + shop::folded();
    }
"""
RUST = """
    pub struct Shelf(i32);
    impl Shelf { #[inline(never)] pub fn put(&mut self, n: i32) { self.0 += n } }
    impl Drop for Shelf { #[inline(never)] fn drop(&mut self) { println!("{}", self.0) } }
    fn main() { Shelf(1).put(std::env::args().count() as i32) }
"""
GO = """
    package main

    type Cart struct{ n int }

    //go:noinline
    func (c *Cart) Put(n int) { c.n += n }

    func main() { new(Cart).Put(1) }
"""


def names(tool, *words):
    return tool("funcs", *words).stdout.splitlines()


def test_cxx_names_are_as_in_the_source(tool, build):
    prog = build.cxx(CXX)
    listed = names(tool, prog, "shop::*")
    assert listed == ["shop::(anonymous namespace)::hidden", "shop::Shelf::operator bool",
                      "shop::Shelf::operator*", "shop::Shelf::put(int)",
                      "shop::Shelf::put(std::string const&)", "shop::twice<long>"]
    for name in listed:
        assert tool.planned("--count", prog, name) == [name]


def test_kinds_in_json(tool, build):
    listed = tool.json("funcs", "--inlines", build.cxx(CXX))["functions"]
    kinds = {function["name"]: function["kind"] for function in listed}
    assert kinds["main"] == "function"
    assert kinds["shop::(anonymous namespace)::folded"] == "inlined"
    assert kinds["sdt_shop:open"] == "usdt"
    assert "_start" not in kinds


@pytest.mark.parametrize("flags", ["", "-C symbol-mangling-version=v0"])
def test_rust_names_have_no_hashes(tool, build, flags):
    prog = build.rust(RUST, f"-g -C opt-level=1 {flags}")
    assert names(tool, prog, "Shelf::*") == ["<prog::Shelf as core::ops::drop::Drop>::drop",
                                             "prog::Shelf::put"]


@pytest.mark.parametrize("flags", ["", "-ldflags=-s"])
def test_go_names_survive_stripping(tool, build, flags):
    prog = build.go(GO, flags)
    assert names(tool, prog, "main.*") == ["main.(*Cart).Put", "main.main"]
    assert tool.planned("--count", prog, "Cart.Put") == ["main.(*Cart).Put"]


def test_the_whole_list_is_a_probe_file(tool, build, tmp_path):
    prog = build.cxx(CXX)
    listed = names(tool, "--inlines", prog)
    (tmp_path / "probes").write_text("\n".join(listed))
    assert len(listed) > 20
    assert "main" in tool.planned("--count", prog, "-f", "probes")
