"""Random Fortran types, with values that are written both as statements and as the tool's JSON."""
import itertools
import random
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Scalar:
    name: str

    def sample(self, rng: random.Random) -> Any:
        raise NotImplementedError

    def assign(self, target: str, value: Any) -> list[str]:
        raise NotImplementedError

    def use(self, name: str) -> str:
        """An integer expression that keeps it alive."""
        return f"int({name}, 8)"

    def part(self, rng: random.Random) -> tuple[str, list[str | int]]:
        """A designator's suffix, and the steps to the same part of the JSON."""
        return "", []


@dataclass
class Integer(Scalar):
    kind: int

    def sample(self, rng: random.Random) -> Any:
        high = (1 << self.kind * 8 - 1) - 1
        return rng.choice([high, -high, rng.randint(-high, high), rng.randint(-100, 100)])

    def assign(self, target: str, value: Any) -> list[str]:
        return [f"{target} = {value}_{self.kind}"]


class Real(Scalar):
    def sample(self, rng: random.Random) -> Any:
        return rng.randint(-4000, 4000) / 8

    def assign(self, target: str, value: Any) -> list[str]:
        return [f"{target} = {value}"]


class Complex(Scalar):
    def sample(self, rng: random.Random) -> Any:
        return {part: rng.randint(-4000, 4000) / 8 for part in ("real", "imag")}

    def assign(self, target: str, value: Any) -> list[str]:
        return [f"{target} = ({value['real']}, {value['imag']})"]


class Logical(Scalar):
    def sample(self, rng: random.Random) -> Any:
        return rng.random() < 0.5

    def assign(self, target: str, value: Any) -> list[str]:
        return [f"{target} = .{str(value).lower()}."]

    def use(self, name: str) -> str:
        return f"merge(1, 2, {name})"


@dataclass
class Character(Scalar):
    length: int

    def sample(self, rng: random.Random) -> Any:
        return "".join(rng.choices("abc xyz", k=self.length))

    def assign(self, target: str, value: Any) -> list[str]:
        return [f"{target} = '{value}'"]

    def use(self, name: str) -> str:
        return f"len_trim({name})"


@dataclass
class Array(Scalar):
    """`name` is that of its element."""
    element: Scalar
    bounds: list[range]
    is_allocatable: bool = False

    def shape(self) -> str:
        return ", ".join(f"{each[0]}:{each[-1]}" for each in self.bounds)

    def colons(self) -> str:
        return ",".join(":" * len(self.bounds))

    def steps_to(self, subscripts: tuple[int, ...]) -> list[str | int]:
        return [index - each[0] for index, each in zip(subscripts[::-1], self.bounds[::-1])]

    def sample(self, rng: random.Random) -> Any:
        def level(rank: int) -> Any:
            if rank == 0:
                return self.element.sample(rng)
            return [level(rank - 1) for _ in self.bounds[rank - 1]]
        return level(len(self.bounds))

    def assign(self, target: str, value: Any) -> list[str]:
        lines = [f"allocate({target}({self.shape()}))"] if self.is_allocatable else []
        for subscripts in itertools.product(*self.bounds):
            lines += self.element.assign(target + written(subscripts),
                                         follow(value, self.steps_to(subscripts)))
        return lines

    def use(self, name: str) -> str:
        return self.element.use(name + written(tuple(each[-1] for each in self.bounds)))

    def part(self, rng: random.Random) -> tuple[str, list[str | int]]:
        subscripts = tuple(rng.choice(each) for each in self.bounds)
        suffix, steps = self.element.part(rng)
        return written(subscripts) + suffix, self.steps_to(subscripts) + steps


@dataclass
class Derived(Scalar):
    components: dict[str, Scalar]

    def sample(self, rng: random.Random) -> Any:
        return {name: component.sample(rng) for name, component in self.components.items()}

    def assign(self, target: str, value: Any) -> list[str]:
        return [line for name, component in self.components.items()
                for line in component.assign(f"{target}%{name}", value[name])]

    def use(self, name: str) -> str:
        return " + ".join(each.use(f"{name}%{key}") for key, each in self.components.items())

    def part(self, rng: random.Random) -> tuple[str, list[str | int]]:
        name = rng.choice(list(self.components))
        suffix, steps = self.components[name].part(rng)
        return f"%{name}{suffix}", [name, *steps]


def written(subscripts: tuple[int, ...]) -> str:
    return f"({','.join(map(str, subscripts))})"


def follow(value: Any, steps: list[str | int]) -> Any:
    for step in steps:
        value = value[step]
    return value


def declare(kind: Scalar, name: str, attributes: str = "") -> str:
    if not isinstance(kind, Array):
        return f"{kind.name}{attributes} :: {name}"
    if kind.is_allocatable:
        return f"{kind.name}, allocatable{attributes} :: {name}({kind.colons()})"
    return f"{kind.name}{attributes} :: {name}({kind.shape()})"


@dataclass
class TypeMaker:
    rng: random.Random
    definitions: list[str] = field(default_factory=list)

    def integer(self) -> Integer:
        kind = self.rng.choice([1, 2, 4, 4, 4, 8])
        return Integer(f"integer({kind})", kind)

    def intrinsic(self) -> Scalar:
        roll, length = self.rng.random(), self.rng.randint(1, 12)
        if roll < 0.5:
            return self.integer()
        if roll < 0.68:
            return Real(f"real({self.rng.choice([4, 8, 8, 8, 10, 16])})")
        if roll < 0.75:
            return Complex(f"complex({self.rng.choice([4, 8, 16])})")
        if roll < 0.85:
            return Logical(f"logical({self.rng.choice([1, 4])})")
        return Character(f"character(len={length})", length)

    def array(self, element: Scalar, is_allocatable: bool = False) -> Array:
        rank = 1 if isinstance(element, Derived) else self.rng.choice([1, 1, 1, 2, 2, 3])
        lowers = [self.rng.choice([1, 1, 1, 0, -2, 5]) for _ in range(rank)]
        bounds = [range(low, low + self.rng.randint(2, 5 - rank)) for low in lowers]
        return Array(element.name, element, bounds, is_allocatable)

    def derived(self, depth: int = 0) -> Derived:
        components: dict[str, Scalar] = {}
        for i in range(self.rng.randint(1, 3)):
            roll = self.rng.random()
            components[f"c{i}"] = (
                self.array(self.intrinsic(), roll < 0.15) if roll < 0.3
                else self.derived(depth + 1) if roll < 0.4 and depth == 0 else self.intrinsic())
        tag = f"t{len(self.definitions)}"
        declared = [declare(component, name) for name, component in components.items()]
        self.definitions.append("\n".join([f"type {tag}", *declared, "end type"]))
        return Derived(f"type({tag})", components)

    def scalar(self) -> Scalar:
        return self.derived() if self.rng.random() < 0.2 else self.intrinsic()
