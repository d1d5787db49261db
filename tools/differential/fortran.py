"""Writes a Fortran program whose procedures are called with known values."""
import random
from dataclasses import dataclass, field
from typing import Any

from fortran_types import Array, Character, Integer, Scalar, TypeMaker, declare, follow
from language import Language, Point, Trial

LEVELS = ["-O0", "-O2", "-Os", "-Og"]
PROCEDURES = 5
CALLS = 2
ABSENT = "<absent>"  # which no value that is shown can equal
# The call of a C function keeps what the program stored in memory up to date.
PRELUDE = ["integer(8), volatile :: sink", "interface", 'subroutine mark() bind(C, name="getppid")',
           "end subroutine", "end interface"]


@dataclass
class Variable:
    """One that the caller sets. An argument's `actual` is the caller's own."""
    name: str
    type: Scalar
    samples: list[Any]
    declaration: str = ""
    actual_declaration: str = ""
    passed: str = ""  # what the caller writes
    set_up: list[str] = field(default_factory=list)
    is_whole_known: bool = True

    def values(self, rng: random.Random) -> dict[str, list[Any]]:
        suffix, steps = self.type.part(rng)
        parts = [each if each == ABSENT else follow(each, steps) for each in self.samples]
        whole = {self.name: self.samples} if self.is_whole_known else {}
        return whole | {self.name + suffix: parts}

    def use(self) -> str:
        test = f"if (present({self.name})) " if ABSENT in self.samples else ""
        return f"{test}sink = {self.type.use(self.name)}"


@dataclass
class Program:
    rng: random.Random
    types: TypeMaker
    globals: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)

    def variable(self, name: str, kind: Scalar) -> Variable:
        samples = [kind.sample(self.rng) for _ in range(CALLS)]
        if self.rng.random() < 0.15:  # a constant, which invites a clone
            samples = samples[:1] * CALLS
        return Variable(name, kind, samples, declare(kind, name),
                        declare(kind, f"a{name}", ", target"), f"a{name}")

    def scalar_argument(self, name: str) -> Variable:
        kind, roll = self.types.scalar(), self.rng.random()
        made = self.variable(name, kind)
        if isinstance(kind, Character):
            made.declaration = f"character(len={'*' if roll < 0.7 else kind.length}) :: {name}"
        elif roll < 0.25 and isinstance(kind, Integer):
            made.declaration = declare(kind, name, ", value")
        elif roll < 0.35:
            made.declaration = declare(kind, name, ", pointer, intent(in)")
        elif roll < 0.6:
            made.declaration = declare(kind, name, ", intent(in)")
        return made

    def array_argument(self, name: str) -> Variable:
        form = self.rng.choice(["fixed", "explicit", "size", "shape", "shape", "section",
                                "allocatable", "pointer"])
        kind = self.types.array(self.types.scalar(), form == "allocatable")
        made = self.variable(name, kind)
        first, last = kind.bounds[0], kind.bounds[-1]
        if form == "explicit":  # `two` is the first argument
            shape = kind.shape().replace(f":{first[-1]}", f":two + ({first[-1] - 2})", 1)
            made.declaration = f"{kind.name} :: {name}({shape})"
        elif form == "size":
            made.declaration = f"{kind.name} :: {name}({kind.shape().removesuffix(str(last[-1]))}*)"
            made.is_whole_known = False
        elif form in ("shape", "section"):
            shape = ", ".join(f"{each[0]}:" for each in kind.bounds)
            made.declaration = f"{kind.name} :: {name}({shape})"
        elif form == "pointer":
            made.declaration = f"{kind.name}, pointer, intent(in) :: {name}({kind.colons()})"
        if form == "section" and not kind.name.startswith("type"):  # every other row
            rest = kind.bounds[1:]
            wide = Array(kind.name, kind.element, [range(1, 2 * len(first) + 1), *rest])
            made.actual_declaration += "\n" + declare(wide, f"w{name}")
            made.passed = f"w{name}(::2{',:' * len(rest)})"
            made.set_up = [f"{made.passed} = a{name}"]
        return made

    def argument(self, name: str) -> Variable:
        made = (self.array_argument if self.rng.random() < 0.4 else self.scalar_argument)(name)
        if self.rng.random() < 0.15:
            made.declaration = made.declaration.replace(" ::", ", optional ::")
            made.samples[-1] = ABSENT
        return made

    def shared(self, procedure: str) -> list[Variable]:
        """A variable of the module, and one of a common block."""
        kind = self.types.scalar()
        if self.rng.random() < 0.5:
            kind = self.types.array(kind, self.rng.random() < 0.5)
        in_module = self.variable(f"m{procedure}", kind)
        self.globals.append(in_module.declaration)
        in_module.declaration = in_module.actual_declaration = ""
        kind = self.types.array(self.types.integer())
        common = self.variable("kept", kind)
        common.declaration += f"\ninteger(8) :: before\ncommon /b{procedure}/ before, kept"
        common.actual_declaration = common.declaration
        return [in_module, common][:self.rng.randint(1, 2)]

    def add(self, *texts: str) -> int:
        """Gives the number of the last line."""
        self.lines += [line for text in texts for line in text.splitlines()]
        return len(self.lines)

    def add_point(self, name: str, first_line: int, line: int | None,
                  known: dict[str, list[Any]]) -> None:
        visits = [{key: values[call] for key, values in known.items()} for call in range(CALLS)]
        self.points.append(Point(name, first_line, line, visits))

    def add_contained(self, name: str, borrowed: list[Variable]) -> None:
        self.add("contains")
        first_line = self.add(f"subroutine {name}()")
        known = {key: each for one in borrowed for key, each in one.values(self.rng).items()}
        self.add_point(name, first_line, None, known)
        self.add_point(name, first_line, self.add("sink = 0", "call mark()"), known)
        self.add(*(one.use() for one in borrowed), "end subroutine")

    def add_procedure(self, name: str) -> None:
        arguments = [self.argument(f"p{i}") for i in range(self.rng.randint(1, 6))]
        if any(one.type.name.startswith("character") for one in arguments):
            # gfortran 12 passes the hidden lengths and flags in another order than it takes them.
            for one in arguments:
                one.declaration = one.declaration.replace(", value, optional", ", optional")
        variables = arguments + self.shared(name)
        result = self.types.integer() if self.rng.random() < 0.4 else None
        if self.rng.random() < 0.5:
            self.globals.append(f"private :: {name}")
        names = ", ".join(["two"] + [one.name for one in arguments])
        first_line = self.add(f"{'function' if result else 'subroutine'} {name}({names})")
        self.add("integer :: two", *(one.declaration for one in variables))
        self.add(declare(result, name) if result else "")
        known = {key: each for one in variables for key, each in one.values(self.rng).items()}
        returned = {"$retval": [result.sample(self.rng)] * CALLS} if result else {}
        self.add_point(name, first_line, None, known | returned)
        used = [one for one in variables if self.rng.random() < 0.9]
        early = [one for one in used if self.rng.random() < 0.4]
        self.add("sink = two", *(one.use() for one in early))
        self.add_point(name, first_line, self.add("call mark()"), known)
        self.add(*(one.use() for one in used if one not in early))
        if result:
            self.add(*result.assign(name, returned["$retval"][0]))
        if self.rng.random() < 0.3:
            self.add(f"call in{name}()", "sink = 1")
            self.add_contained(f"in{name}", self.rng.sample(variables, 2))
        self.add("end function" if result else "end subroutine")
        for call in range(CALLS):
            self.add_caller(name, call, arguments, variables, result is not None)

    def add_caller(self, name: str, call: int, arguments: list[Variable],
                   variables: list[Variable], is_function: bool) -> None:
        self.add(f"subroutine drive_{name}_{call}()")
        self.add(*(one.actual_declaration for one in variables))
        passed = ["2"]
        for one in variables:
            if one.samples[call] == ABSENT:
                continue
            if one in arguments:
                passed.append(f"{one.name}={one.passed}")
            elif call > 0:
                self.add(*self.release(one))
            self.add(*one.type.assign(f"a{one.name}" if one in arguments else one.name,
                                      one.samples[call]), *one.set_up)
        made = f"{name}({', '.join(passed)})"
        self.add(f"sink = {made}" if is_function else f"call {made}", "sink = 2", "end subroutine")

    def release(self, one: Variable) -> list[str]:
        """Undoes the allocations of the first call, the innermost first."""
        lines = reversed(one.type.assign(one.name, one.samples[0]))
        return [f"de{line.rsplit('(', 1)[0]})" for line in lines if line.startswith("allocate")]


def generate(seed: int) -> Trial:
    rng = random.Random(seed)
    program = Program(rng, TypeMaker(rng))
    for i in range(PROCEDURES):
        program.add_procedure(f"fn{i}")
    head = "\n".join(["module work", "implicit none", *program.types.definitions, *PRELUDE,
                      *program.globals, "contains"]).splitlines()
    for point in program.points:
        point.first_line += len(head)
        point.line = point.line and point.line + len(head)
    calls = [f"call drive_fn{i}_{call}()" for i in range(PROCEDURES) for call in range(CALLS)]
    lines = [*head, *program.lines, "end module", "program trial", "use work", *calls, "end"]
    level = LEVELS[seed % len(LEVELS)]
    version = f"-gdwarf-{4 if seed // len(LEVELS) % 3 == 2 else 5}"
    # With ipa-modref a caller stores only what the procedure reads, so the rest has no true value.
    command = ["gfortran", version, level, "-w", "-fno-inline", "-fno-ipa-modref",
               "-ffree-line-length-none", "prog.f90", "-o", "prog"]
    return Trial(f"gfortran {level}", "prog.f90", "\n".join(lines) + "\n", command, program.points)


LANGUAGE = Language(generate, required_share=0.9)
