"""Random C and C++ types, with values that are written both as source and as the tool's JSON."""
import random
from dataclasses import dataclass, field
from typing import Any

INTEGERS = [("signed char", 8, True), ("unsigned char", 8, False), ("short", 16, True),
            ("unsigned short", 16, False), ("int", 32, True), ("unsigned", 32, False),
            ("long", 64, True), ("unsigned long", 64, False)]


@dataclass
class Sample:
    source: str
    expected: Any


@dataclass
class Type:
    name: str

    def sample(self, rng: random.Random) -> Sample:
        raise NotImplementedError

    def declare(self, name: str) -> str:
        return f"{self.name} {name}"

    def uses(self, name: str) -> list[str]:
        """A statement for each scalar that keeps it alive."""
        return [f"sink = (long){name};"]


@dataclass
class Integer(Type):
    bits: int
    signed: bool
    is_field: bool = False

    def sample(self, rng: random.Random) -> Sample:
        low = -(1 << self.bits - 1) if self.signed else 0
        high = low + (1 << self.bits) - 1
        number = rng.choice([low, high, rng.randint(low, high), rng.randint(low, high),
                             rng.randint(max(low, -100), min(high, 100))])
        if self.bits > 64:
            halves = divmod(number % (1 << 128), 1 << 64)
            source = "((unsigned __int128){}ul << 64 | {}ul)".format(*halves)
        else:
            source = f"{number % (1 << 64)}ul"
        return Sample(f"({self.name}){source}", number)

    def declare(self, name: str) -> str:
        return f"{self.name} {name}" + (f" : {self.bits}" if self.is_field else "")

    def uses(self, name: str) -> list[str]:
        return super().uses(name) + ([f"sink = (long)({name} >> 64);"] if self.bits > 64 else [])


@dataclass
class Choice(Type):
    """A bool, an enum, a pointer or a string: one of a few samples."""
    samples: list[Sample]

    def sample(self, rng: random.Random) -> Sample:
        return rng.choice(self.samples)


class Floating(Type):
    def sample(self, rng: random.Random) -> Sample:
        number = rng.randint(-4000, 4000) / 8
        return Sample(f"({self.name}){number}", number)


@dataclass
class Array(Type):
    element: Type
    count: int

    def sample(self, rng: random.Random) -> Sample:
        items = [self.element.sample(rng) for _ in range(self.count)]
        return Sample("{" + ", ".join(item.source for item in items) + "}",
                      [item.expected for item in items])

    def declare(self, name: str) -> str:
        return self.element.declare(f"{name}[{self.count}]")

    def uses(self, name: str) -> list[str]:
        return [use for i in range(self.count) for use in self.element.uses(f"{name}[{i}]")]


@dataclass
class Struct(Type):
    members: dict[str, Type]
    is_trivial: bool = True

    def sample(self, rng: random.Random) -> Sample:
        items = {name: member.sample(rng) for name, member in self.members.items()}
        return Sample("{" + ", ".join(item.source for item in items.values()) + "}",
                      {name: item.expected for name, item in items.items()})

    def uses(self, name: str) -> list[str]:
        return [use for key, member in self.members.items() for use in member.uses(f"{name}.{key}")]


@dataclass
class TypeMaker:
    rng: random.Random
    is_cxx: bool
    definitions: list[str] = field(default_factory=list)

    def integer(self) -> Integer:
        return Integer(*self.rng.choice(INTEGERS))

    def scalar(self) -> Type:
        roll = self.rng.random()
        if roll < 0.55:
            return self.integer()
        if roll < 0.72:
            return Floating(self.rng.choice(["float", "double", "double", "long double"]))
        if roll < 0.75:
            return self.rng.choice([Integer("__int128", 128, True),
                                    Integer("unsigned __int128", 128, False)])
        return self.rng.choice([self.boolean, self.enum, self.pointer, self.text])()

    def boolean(self) -> Type:
        return Choice("bool" if self.is_cxx else "_Bool", [Sample("1", True), Sample("0", False)])

    def pointer(self) -> Type:
        addresses = [hex(self.rng.getrandbits(bits)) for bits in (0, 20, 46)]
        return Choice("void *", [Sample(f"(void *){address}ul", address) for address in addresses])

    def text(self) -> Type:
        texts = ["", "a", "".join(self.rng.choices("abc xyz", k=self.rng.randint(2, 64)))]
        return Choice("const char *", [Sample(f'"{text}"', text) for text in texts]
                      + [Sample("(const char *)0", None)])

    def enum(self) -> Type:
        tag = f"e{len(self.definitions)}"
        numbers = self.rng.sample(range(self.rng.choice([-100, 0]), 100), 3)
        names = [f"{tag.upper()}_{i}" for i in range(3)]
        base = self.rng.choice(["", " : signed char", " : long"]) if self.is_cxx else ""
        listed = ", ".join(f"{name} = {number}" for name, number in zip(names, numbers))
        self.definitions.append(f"enum {tag}{base} {{ {listed} }};")
        return Choice(f"enum {tag}", [Sample(name, name) for name in names])

    def member(self, depth: int) -> Type:
        roll = self.rng.random()
        if roll < 0.12:
            whole = self.integer()
            return Integer(whole.name, self.rng.randint(2, whole.bits), whole.signed, True)
        if roll < 0.22:
            return Array("", self.scalar(), self.rng.randint(1, 3))
        return self.struct(depth + 1) if roll < 0.32 and depth < 2 else self.scalar()

    def struct(self, depth: int = 0) -> Struct:
        members = {f"m{i}": self.member(depth) for i in range(self.rng.choice([1, 2, 2, 2, 3, 4]))}
        tag = f"s{len(self.definitions)}"
        body = " ".join(member.declare(name) + ";" for name, member in members.items())
        is_trivial = not self.is_cxx or depth > 0 or self.rng.random() < 0.85
        if not is_trivial:
            body += f" ~{tag}() {{ ESCAPE(*this); }}"
        packing = " __attribute__((packed))" if self.rng.random() < 0.08 else ""
        self.definitions.append(f"struct{packing} {tag} {{ {body} }};")
        return Struct(f"struct {tag}", members, is_trivial)

    def any(self) -> Type:
        return self.struct() if self.rng.random() < 0.3 else self.scalar()
