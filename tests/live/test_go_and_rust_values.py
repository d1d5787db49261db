"""Values under Go's register convention, and under Rust's, which nothing documents."""
import pytest

GO = """
    package main

    type order struct {
        id   int32
        rush bool
        item string
    }

    var served = 40

    //go:noinline
    func serve(o order, ratio float64, name string, sizes []int16,
               pair [2]int, p *order) (int, string) {
        served++
        return int(o.id) + int(sizes[1]) + pair[1] + int(p.id) + int(ratio), name[1:]
    }

    func main() {
        o := order{7, true, "tea"}
        serve(o, 0.5, "ann", []int16{1, -2}, [2]int{3, 4}, &o)
    }
"""


@pytest.mark.parametrize("flags", ["", "-gcflags='-N -l'"])
def test_go(build, tool, flags):
    run = tool.profile(build.go(GO, flags),
                       "main.serve o name sizes[1] pair p.item main.served $retval")
    assert run.trace[0]["args"] == {
        "o": {"id": 7, "rush": True, "item": "tea"}, "name": "ann", "sizes[1]": -2, "pair": [3, 4],
        "p.item": "tea", "main.served": 40, "$retval": {"r0": 16, "r1": "nn"}}


RUST = """
    #[derive(Clone, Copy, Debug)]
    pub enum Size { Small, Large }
    pub struct Order { id: i32, note: String, table: Option<u16> }

    #[inline(never)]
    pub fn serve(name: &str, owned: &String, order: &Order, size: Size, n: i16) -> i64 {
        println!("{} {} {} {:?} {:?} {}", name, owned, order.note, order.table, size, n);
        (order.id + n as i32) as i64
    }

    fn main() {
        for (i, name) in ["ann", ""].iter().enumerate() {
            let i = i + std::env::args().count() - 1;
            let order = Order { id: 7, note: "hot".to_string(), table: [Some(4), None][i] };
            let size = [Size::Large, Size::Small][i];
            println!("{}", serve(name, &name.repeat(2), &order, size, -9 - i as i16));
        }
    }
"""


@pytest.mark.parametrize("level", [0, 2])
def test_rust(build, tool, level):
    run = tool.profile(build.rust(RUST, f"-g -C opt-level={level}"),
                       "prog::serve name owned order.note order.table size n $retval")
    assert [record["args"] for record in run.trace] == [
        {"name": "ann", "owned": "annann", "order.note": "hot", "order.table": {"Some": 4},
         "size": "Large", "n": -9, "$retval": -2},
        {"name": "", "owned": "", "order.note": "hot", "order.table": "None", "size": "Small",
         "n": -10, "$retval": -3}]
