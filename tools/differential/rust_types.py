"""Random Rust types, with values that are written both as source and as the tool's JSON."""
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from program_types import Sample

INTEGERS = ["u8", "i8", "u16", "i16", "u32", "i32", "u32", "u64", "i64", "usize"]
MAX_DEPTH = 2


@dataclass
class RustType:
    name: str
    sample: Callable[[], Sample]
    is_integer: bool = False


def fields_of(samples: list[Sample]) -> tuple[str, dict[str, Any]]:
    return ("".join(f"{sample.source}, " for sample in samples),
            {f"__{i}": sample.expected for i, sample in enumerate(samples)})


def variant(path: str, kinds: list[RustType]) -> Sample:
    name = path.split("::")[-1]
    if not kinds:
        return Sample(path, name)
    source, fields = fields_of([kind.sample() for kind in kinds])
    return Sample(f"{path}({source})", {name: fields if len(kinds) > 1 else fields["__0"]})


@dataclass
class RustTypeMaker:
    rng: random.Random
    definitions: list[str] = field(default_factory=list)

    def choice(self, name: str, samples: list[Sample]) -> RustType:
        return RustType(name, lambda: self.rng.choice(samples))

    def integer(self) -> RustType:
        name = self.rng.choice(INTEGERS if self.rng.random() < 0.96 else ["u128", "i128"])
        bits = 64 if name == "usize" else int(name[1:])
        low = -(1 << bits - 1) if name[0] == "i" else 0
        high = low + (1 << bits) - 1

        def sample() -> Sample:
            number = self.rng.choice([low, high, self.rng.randint(low, high),
                                      self.rng.randint(max(low, -100), 100)])
            return Sample(f"({number}{name})", number)
        return RustType(name, sample, True)

    def floating(self) -> RustType:
        name = self.rng.choice(["f32", "f64"])
        numbers = [self.rng.randint(-4000, 4000) / 8 for _ in range(4)]
        return self.choice(name, [Sample(f"({number}{name})", number) for number in numbers])

    def boolean(self) -> RustType:
        return self.choice("bool", [Sample("true", True), Sample("false", False)])

    def character(self) -> RustType:
        return self.choice("char", [Sample(f"'{letter}'", ord(letter)) for letter in "aZé語"])

    def pointer(self) -> RustType:
        addresses = [hex(self.rng.getrandbits(bits)) for bits in (0, 20, 46)]
        return self.choice("*const u16", [Sample(f"({each}usize as *const u16)", each)
                                          for each in addresses])

    def plain_enum(self) -> RustType:
        name = f"E{len(self.definitions)}"
        names = [f"{name}V{i}" for i in range(self.rng.choice([2, 2, 3, 5]))]
        attribute = self.rng.choice(["", "", "#[repr(u8)]", "#[repr(i32)]"])
        self.definitions.append(
            f"#[derive(Clone, Copy)] {attribute} pub enum {name} {{ {', '.join(names)} }} "
            f"touch!({name}, x => sink(*x as u64));")
        return self.choice(name, [Sample(f"{name}::{each}", each) for each in names])

    def scalar(self) -> RustType:
        if self.rng.random() < 0.6:
            return self.integer()
        return self.rng.choice([self.floating, self.boolean, self.boolean, self.character,
                                self.pointer, self.plain_enum, self.plain_enum])()

    def text(self) -> RustType:
        texts = ["", "a", "".join(self.rng.choices("abc xyz", k=self.rng.randint(2, 64)))]
        name, form = self.rng.choice([("&'static str", '"{}"'), ("String", 'String::from("{}")')])
        return self.choice(name, [Sample(form.format(text), text) for text in texts])

    def sequence(self, depth: int) -> RustType:
        element = self.text() if depth == 0 and self.rng.random() < 0.25 else self.scalar()
        name, form = self.rng.choice([("Vec<{}>", "vec![{}]"), ("&'static [{}]", "leak(vec![{}])"),
                                      ("Box<[{}]>", "vec![{}].into_boxed_slice()")])
        count = self.rng.randint(1, 3) if self.rng.random() < 0.3 else None
        if count:
            name, form = f"[{{}}; {count}]", "[{}]"

        def sample() -> Sample:
            items = [element.sample() for _ in range(count or self.rng.randint(0, 4))]
            return Sample(form.format(fields_of(items)[0]), [item.expected for item in items])
        return RustType(name.format(element.name), sample)

    def several(self, depth: int) -> list[RustType]:
        return [self.any(depth + 1) for _ in range(self.rng.choice([1, 2, 2, 2, 3]))]

    def tuple(self, depth: int) -> RustType:
        kinds = self.several(depth)

        def sample() -> Sample:
            source, fields = fields_of([kind.sample() for kind in kinds])
            return Sample(f"({source})", fields)
        return RustType(f"({''.join(f'{kind.name}, ' for kind in kinds)})", sample)

    def struct(self, depth: int) -> RustType:
        is_packed = self.rng.random() < 0.08
        kinds = [self.scalar(), self.scalar()] if is_packed else self.several(depth)
        name = f"S{len(self.definitions)}"
        attribute = "#[repr(packed)]" if is_packed else self.rng.choice(
            ["", "", "", "#[repr(C)]", "#[repr(C)]", "#[repr(align(8))]"])
        members = ", ".join(f"m{i}: {kind.name}" for i, kind in enumerate(kinds))
        uses = " ".join(f"({{ x.m{i} }}).touch();" if is_packed else f"x.m{i}.touch();"
                        for i in range(len(kinds)))
        self.definitions.append(
            f"{attribute} pub struct {name} {{ {members} }} touch!({name}, x => {{ {uses} }});")

        def sample() -> Sample:
            items = {f"m{i}": kind.sample() for i, kind in enumerate(kinds)}
            listed = ", ".join(f"{key}: {item.source}" for key, item in items.items())
            return Sample(f"{name} {{ {listed} }}",
                          {key: item.expected for key, item in items.items()})
        return RustType(name, sample)

    def one_of(self, name: str, variants: dict[str, list[RustType]]) -> RustType:
        return RustType(name, lambda: variant(*self.rng.choice(list(variants.items()))))

    def option(self, depth: int) -> RustType:
        inner = self.any(depth + 1)
        return self.one_of(f"Option<{inner.name}>", {"None": [], "Some": [inner]})

    def result(self, depth: int) -> RustType:
        error = self.any(depth + 1)
        value = self.rng.choice([error, self.choice("()", [Sample("()", {})]), self.any(depth + 1),
                                 self.any(depth + 1)])
        return self.one_of(f"Result<{value.name}, {error.name}>", {"Ok": [value], "Err": [error]})

    def data_enum(self, depth: int) -> RustType:
        shapes = [[self.any(depth + 1) for _ in range(count)]
                  for count in [1] + self.rng.choices([0, 0, 1, 1, 2], k=self.rng.randint(1, 3))]
        name = f"D{len(self.definitions)}"
        declared, arms = [], []
        for i, kinds in enumerate(shapes):
            bound = [f"f{n}" for n in range(len(kinds))]
            declared.append(f"V{i}" + (f"({', '.join(k.name for k in kinds)})" if kinds else ""))
            uses = "".join(f"{each}.touch(); " for each in bound)
            pattern = f"({', '.join(bound)})" if kinds else ""
            arms.append(f"{name}::V{i}{pattern} => {{ sink({i}); {uses}}}")
        attribute = self.rng.choice(["", "", "", "#[repr(u8)]", "#[repr(C)]"])
        self.definitions.append(f"{attribute} pub enum {name} {{ {', '.join(declared)} }} "
                                f"touch!({name}, x => match x {{ {' '.join(arms)} }});")
        return self.one_of(name, {f"{name}::V{i}": kinds for i, kinds in enumerate(shapes)})

    def compound(self, depth: int) -> RustType:
        return self.rng.choice([self.tuple, self.struct, self.option, self.result,
                                self.data_enum])(depth)

    def any(self, depth: int = 0) -> RustType:
        roll = self.rng.random()
        if roll < (0.35 if depth == 0 else 0.15) and depth < MAX_DEPTH:
            return self.compound(depth)
        if roll > 0.86:
            return self.text() if roll > 0.94 else self.sequence(depth)
        return self.scalar()
