"""Writes a C or C++ program whose functions are called with known values."""
import itertools
import random
from dataclasses import dataclass, field

from language import CHANGE, Language, Point, Trial
from program_types import Integer, Sample, Struct, Type, TypeMaker

BUILDS = list(itertools.product(["c", "c++"], ["gcc", "clang-16"], ["-O0", "-O2", "-Os"]))
FUNCTIONS = 6
CALLS = 2
PRELUDE = ["volatile long sink;",
           'static __attribute__((noinline)) void mark(void) { __asm__("" ::: "memory"); }',
           '#define ESCAPE(x) __asm__ volatile("" :: "r"(&x) : "memory")']


@dataclass
class Parameter:
    name: str
    type: Type
    passing: str  # value, pointer or reference
    samples: list[Sample]

    def declaration(self) -> str:
        mark = {"value": "", "pointer": "*", "reference": "&"}[self.passing]
        return self.type.declare(mark + self.name)

    @property
    def key(self) -> str:
        return f"*{self.name}" if self.passing == "pointer" else self.name


@dataclass
class Program:
    rng: random.Random
    types: TypeMaker
    lines: list[str] = field(default_factory=lambda: list(PRELUDE))
    calls: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)

    def parameter(self, name: str) -> Parameter:
        kind = self.types.any()
        passing = "value"
        if self.rng.random() < (0.3 if isinstance(kind, Struct) else 0.05):
            passing = self.rng.choice(["pointer", "reference"]) if self.types.is_cxx else "pointer"
        samples = [kind.sample(self.rng) for _ in range(CALLS)]
        if self.rng.random() < 0.15:  # a constant, which invites a clone
            samples = samples[:1] * CALLS
        return Parameter(name, kind, passing, samples)

    def literal(self, kind: Type, sample: Sample) -> str:
        if not isinstance(kind, Struct):
            return sample.source
        cast = kind.name.removeprefix("struct ") if self.types.is_cxx else f"({kind.name})"
        return cast + sample.source

    def argument(self, function: str, parameter: Parameter, call: int) -> str:
        sample = parameter.samples[call]
        if parameter.passing == "value":
            return self.literal(parameter.type, sample)
        name = f"{function}_{parameter.name}_{call}"
        self.calls.append(f"{parameter.type.declare(name)} = {sample.source}; ESCAPE({name});")
        return ("&" if parameter.passing == "pointer" else "") + name

    def body(self, function: str, parameters: list[Parameter]) -> None:
        """Uses some parameters before a call and some after it, and adds a point at that call."""
        known = {parameter.key: [sample.expected for sample in parameter.samples]
                 for parameter in parameters}
        later: list[str] = []
        reassigned = []
        for parameter in parameters:
            name, kind, roll = parameter.name, parameter.type, self.rng.random()
            uses = kind.uses(f"({parameter.key})")
            is_number = isinstance(kind, Integer) and kind.bits <= 64
            if roll < 0.1:
                continue
            if roll < 0.2:
                self.lines.append(f"ESCAPE({name});")
            elif roll < 0.3 and is_number and parameter.passing == "value":
                self.lines.append(f"{name} ^= {CHANGE};")
                known[name] = [number ^ CHANGE for number in known[name]]
                reassigned.append(name)
            elif roll < 0.55 and is_number:
                mask, factor = self.rng.choice([0x7f, 0x3c]), self.rng.randint(-9, 9)
                self.lines.append(f"int l{name} = (int)({parameter.key} & {mask}) * {factor} + 1;")
                known[f"l{name}"] = [(each & mask) * factor + 1 for each in known[parameter.key]]
                uses += [f"sink = l{name};"] * self.rng.randint(0, 1)
            if self.rng.random() < 0.2:
                uses = self.rng.sample(uses, 1)
            (later if self.rng.random() < 0.6 else self.lines).append(" ".join(uses))
        self.lines.append("mark();")
        visits = [{key: values[call] for key, values in known.items()} for call in range(CALLS)]
        self.points[-1].reassigned = reassigned
        first_line = self.points[-1].first_line
        self.points.append(Point(function, first_line, len(self.lines), visits, reassigned))
        self.lines += later

    def add_function(self, name: str) -> None:
        defined = len(self.types.definitions)
        parameters = [self.parameter(f"p{i}") for i in range(self.rng.randint(1, 10))]
        result = self.types.any() if self.rng.random() < 0.7 else None
        self.lines += self.types.definitions[defined:]
        linkage = self.rng.choice(["", "", "static "])
        listed = ", ".join(parameter.declaration() for parameter in parameters)
        self.lines.append(f"{linkage}__attribute__((noinline)) {result.name if result else 'void'} "
                          f"{name}({listed}) {{")
        visits = [{parameter.key: parameter.samples[call].expected for parameter in parameters}
                  for call in range(CALLS)]
        self.points.append(Point(name, len(self.lines), None, visits))
        self.body(name, parameters)
        if result:
            samples = [result.sample(self.rng) for _ in range(CALLS)]
            first, second = (self.literal(result, sample) for sample in samples)
            self.lines.append(f"static int calls; if (calls++) return {second}; return {first};")
            for visit, sample in zip(visits, samples):
                visit["$retval"] = sample.expected
        self.lines.append("}")
        is_used = self.rng.random() < 0.8
        for call in range(CALLS):
            made = f"{name}({', '.join(self.argument(name, each, call) for each in parameters)})"
            if result and is_used:
                made = f"{{ {result.declare('r')} = {made}; {' '.join(result.uses('r'))} }}"
            self.calls.append(made + ";")


def generate(seed: int) -> Trial:
    language, compiler, level = BUILDS[seed % len(BUILDS)]
    rng = random.Random(seed)
    program = Program(rng, TypeMaker(rng, language == "c++"))
    for i in range(FUNCTIONS):
        program.add_function(f"fn{i}")
    lines = program.lines + ["int main(void) {", *program.calls, "return 0;", "}"]
    source = "prog.c" if language == "c" else "prog.cpp"
    version = f"-gdwarf-{4 if seed // len(BUILDS) % 3 == 2 else 5}"
    command = [compiler, version, level, "-w", "-fno-exceptions", source, "-o", "prog"]
    return Trial(f"{language} {compiler} {level}", source, "\n".join(lines) + "\n", command,
                 program.points)


LANGUAGE = Language(generate, required_share=0.95)
