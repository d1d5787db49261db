"""Writes a Rust program whose functions are called with known values."""
import functools
import os
import random
import shutil
import subprocess
from dataclasses import dataclass, field

from language import Language, Point, Trial
from program_types import Sample
from rust_types import RustType, RustTypeMaker

FUNCTIONS = 6
CALLS = 2
LEVELS = "02031s"  # with two compilers, seeds 0 to 3 are each one's -O0 and -O2
# touch() keeps each scalar of a value alive, without asking for the value's address.
PRELUDE = """\
#![allow(warnings)]
use std::ptr::{read_volatile, write_volatile};
static mut SINK: u64 = 0;
static mut CALL: usize = 0;
#[inline(always)] fn sink(x: u64) { unsafe { write_volatile(&mut SINK, x) } }
#[inline(never)] fn mark() { unsafe { std::arch::asm!("") } }
#[inline(always)] fn escape<T>(x: &T) { unsafe { std::arch::asm!("/* {} */", in(reg) x) } }
#[inline(always)] fn is_first() -> bool { unsafe { read_volatile(&CALL) == 0 } }
fn leak<T>(items: Vec<T>) -> &'static [T] { items.leak() }
trait Touch { fn touch(&self); }
macro_rules! touch { ($t:ty $(where $($g:ident)*)?, $x:ident => $e:expr) => {
    impl<$($($g: Touch),*)?> Touch for $t {
        #[inline(always)] fn touch(&self) { let $x = self; $e; } } } }
macro_rules! numbers { ($($t:ty),*) => { $(touch!($t, x => sink(*x as u64));)* } }
numbers!(u8, i8, u16, i16, u32, i32, u64, i64, usize, f32, f64, bool, char, *const u16);
touch!(u128, x => { sink(*x as u64); sink((*x >> 64) as u64) });
touch!(i128, x => (*x as u128).touch());
touch!((), x => ());
touch!(&'static str, x => x.as_bytes().touch());
touch!(String, x => x.as_bytes().touch());
impl<T> Touch for [T] {
    #[inline(always)] fn touch(&self) { sink(self.as_ptr() as u64); sink(self.len() as u64) } }
impl<T> Touch for &[T] { #[inline(always)] fn touch(&self) { self[..].touch() } }
impl<T> Touch for Vec<T> { #[inline(always)] fn touch(&self) { self[..].touch() } }
impl<T> Touch for Box<[T]> { #[inline(always)] fn touch(&self) { self[..].touch() } }
impl<T: Touch, const N: usize> Touch for [T; N] {
    #[inline(always)] fn touch(&self) { for item in self { item.touch() } } }
touch!(Option<A> where A, x => match x { Some(a) => a.touch(), None => mark() });
touch!(Result<A, B> where A B,
       x => match x { Ok(a) => a.touch(), Err(b) => { b.touch(); mark() } });
touch!((A,) where A, x => x.0.touch());
touch!((A, B) where A B, x => { x.0.touch(); x.1.touch() });
touch!((A, B, C) where A B C, x => { x.0.touch(); x.1.touch(); x.2.touch() });
""".splitlines()


@dataclass
class Parameter:
    name: str
    type: RustType
    borrow: str  # "&", or nothing
    samples: list[Sample]

    @property
    def key(self) -> str:
        return f"*{self.name}" if self.borrow else self.name


@dataclass
class Program:
    rng: random.Random
    types: RustTypeMaker
    lines: list[str] = field(default_factory=lambda: list(PRELUDE))
    calls: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)

    def parameter(self, name: str) -> Parameter:
        kind = self.types.any()
        samples = [kind.sample() for _ in range(CALLS)]
        if self.rng.random() < 0.1:  # a constant, which the optimiser may move into the function
            samples = samples[:1] * CALLS
        is_borrowed = self.rng.random() < (0.05 if kind.is_integer else 0.25)
        return Parameter(name, kind, "&" if is_borrowed else "", samples)

    def body(self, entry: Point, parameters: list[Parameter]) -> None:
        """Uses some parameters before a call and some after it, and adds a point at that call."""
        known = {each.key: [sample.expected for sample in each.samples] for each in parameters}
        later: list[str] = []
        for parameter in parameters:
            name, key, roll = parameter.name, parameter.key, self.rng.random()
            uses = f"({key}).touch();"
            if roll < 0.1:
                continue
            if roll < 0.2:
                self.lines.append(f"escape(&{name});")
            elif roll < 0.5 and parameter.type.is_integer:
                factor = self.rng.randint(-9, 9)
                self.lines.append(f"let l{name} = ({key} & 0x7f) as i32 * {factor} + 1;")
                known[f"l{name}"] = [(each & 0x7f) * factor + 1 for each in known[key]]
                uses += f" l{name}.touch();" * self.rng.randint(0, 1)
            (later if self.rng.random() < 0.6 else self.lines).append(uses)
        self.lines.append("mark();")
        visits = [{key: values[call] for key, values in known.items()} for call in range(CALLS)]
        self.points.append(Point(entry.function, entry.first_line, len(self.lines), visits))
        self.lines += later

    def result_type(self) -> RustType | None:
        roll = self.rng.random()
        return None if roll < 0.1 else self.types.any() if roll < 0.35 else self.types.compound(0)

    def add_function(self, name: str) -> None:
        defined = len(self.types.definitions)
        parameters = [self.parameter(f"p{i}") for i in range(self.rng.randint(1, 8))]
        result = self.result_type()
        self.lines += self.types.definitions[defined:]
        convention = 'extern "C" ' if self.rng.random() < 0.12 else ""
        listed = ", ".join(f"{each.name}: {each.borrow}{each.type.name}" for each in parameters)
        self.lines.append(f"#[inline(never)] {convention}fn {name}({listed}) -> "
                          f"{result.name if result else '()'} {{")
        visits = [{parameter.key: parameter.samples[call].expected for parameter in parameters}
                  for call in range(CALLS)]
        self.points.append(Point(f"prog::{name}", len(self.lines), None, visits))
        self.body(self.points[-1], parameters)
        if result:
            first, second = result.sample(), result.sample()
            self.lines.append(f"if is_first() {{ {first.source} }} else {{ {second.source} }}")
            visits[0]["$retval"], visits[1]["$retval"] = first.expected, second.expected
        self.lines.append("}")
        # The optimiser may change how a function is called only if it sees all the callers.
        if self.rng.random() < 0.3:
            holes = ", ".join(f"{each.borrow}_" for each in parameters)
            self.calls.append(f"escape(&({name} as {convention}fn({holes}) -> _));")
        uses = ["r.touch();"] * 8 + [""]
        if result and result.name.startswith(("(", "Result")):
            uses.append("r.0.touch();" if result.name[0] == "(" else "r.is_ok().touch();")
        use = self.rng.choice(uses)
        for call in range(CALLS):
            passed = ", ".join(f"{each.borrow}({each.samples[call].source})" for each in parameters)
            self.calls.append(f"unsafe {{ write_volatile(&mut CALL, {call}) }}; "
                              f"{{ let r = {name}({passed}); {use} }}")


@functools.cache
def compilers() -> list[tuple[str, str]]:
    """The version and path of each rustc on PATH, since they return values differently."""
    paths = (shutil.which("rustc", path=directory) for directory in os.get_exec_path())
    found = {subprocess.check_output([path, "--version"], text=True).split()[1]: path
             for path in paths if path}
    return sorted(found.items()) or [("", "rustc")]


def generate(seed: int) -> Trial:
    rng = random.Random(seed)
    program = Program(rng, RustTypeMaker(rng))
    for i in range(FUNCTIONS):
        program.add_function(f"fn{i}")
    text = "\n".join(program.lines + ["fn main() {", *program.calls, "}"]) + "\n"
    turn, which = divmod(seed, len(compilers()))
    version, path = compilers()[which]
    level = LEVELS[turn % len(LEVELS)]
    # A shared standard library spares the linker and gdb most of their time.
    command = [path, "--edition=2021", "-g", f"-Copt-level={level}", "-Cprefer-dynamic", "-Crpath",
               "prog.rs", "-o", "prog"]
    return Trial(f"rustc {version} -O{level}", "prog.rs", text, command, program.points)


LANGUAGE = Language(generate, 0.90)
