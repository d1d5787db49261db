"""Taking turns, and printing figures and verdicts."""
import collections
import dataclasses
import statistics
from collections.abc import Callable, Mapping

from benchmark.workshop import Unavailable

OURS = "uprobe-count"
FLOOR = "floor"
MEMORY_LIMIT_BYTES = 100e6
# Ten times the work may take ten times as long, and a tenth more for the noise.
TENFOLD_GROWTH = 11


@dataclasses.dataclass
class Samples:
    values: list[float] = dataclasses.field(default_factory=list)
    why_not: str = ""

    @property
    def median(self) -> float | None:
        return statistics.median(self.values) if self.values and not self.why_not else None

    @property
    def spread(self) -> str:
        if len(self.values) < 3:
            return "once" if len(self.values) == 1 else "twice"
        lower, middle, upper = statistics.quantiles(self.values, method="inclusive")
        return f"+/-{50 * (upper - lower) / middle:.0f}%"


def take_turns(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, Samples]:
    """Each round starts one contender later, so that a slow spell of the machine meets them all."""
    samples = {name: Samples() for name in contenders}
    order = collections.deque(contenders)
    for _ in range(rounds):
        for name in order:
            if samples[name].why_not:
                continue
            try:
                samples[name].values.append(contenders[name]())
            except Unavailable as reason:
                if name.startswith((OURS, FLOOR)):
                    raise
                samples[name].why_not = str(reason)
        order.rotate(-1)
    return samples


def ratio(one: Samples, other: Samples) -> float | None:
    """Round by round. A machine may have two paces, and either's median may fall on either."""
    if one.median is None or other.median is None:
        return None
    if len(one.values) != len(other.values):
        return one.median / other.median
    return statistics.median(mine / theirs for mine, theirs in zip(one.values, other.values))


def duration(seconds: float) -> str:
    units = ((1.0, "s"), (1e-3, "ms"), (1e-6, "us"), (1e-9, "ns"))
    scale, unit = next((pair for pair in units if seconds >= pair[0]), units[-1])
    return f"{seconds / scale:#.3g}".rstrip(".") + f" {unit}"


class Sheet:
    def __init__(self) -> None:
        self.row = ""
        self.has_failed = False
        self._verdicts: list[tuple[str, str]] = []

    def title(self, text: str) -> None:
        print(f"\n[{self.row}] {text}", flush=True)

    def note(self, text: str) -> None:
        print(f"  {text}", flush=True)

    def figures(self, samples: Mapping[str, Samples], base: str = "",
                show: Callable[[float], str] = duration) -> None:
        for name, sample in samples.items():
            if sample.median is None:
                self.note(f"{name:44} not measured: {sample.why_not}")
                continue
            times = ratio(sample, samples[base]) if base not in ("", name) else None
            against = f"{times:8.2f} x {base}" if times and times >= 0.01 else ""
            self.note(f"{name:44} {show(sample.median):>9} {sample.spread:>7} {against}".rstrip())

    def target(self, what: str, value: float | None, least: float | None = None,
               most: float | None = None) -> None:
        if least is None or most is None:
            wanted = f"at most {most:g}" if least is None else f"at least {least:g}"
        else:
            wanted = f"{least:g} to {most:g}"
        if value is None:
            verdict, shown = "UNMEASURED", "?"
        else:
            is_met = (least is None or value >= least) and (most is None or value <= most)
            verdict = "met" if is_met else "MISSED"
            shown = f"{value:,}" if isinstance(value, int) else f"{value:.2f}"
        self._verdict(verdict, f"{what}: {shown} ({wanted})")

    def memory(self, what: str, peak_bytes: int) -> None:
        self.target(f"MB of memory {what}", peak_bytes / 1e6, most=MEMORY_LIMIT_BYTES / 1e6)

    def failure(self, reason: str) -> None:
        self.has_failed = True
        self._verdict("FAILED", reason)

    def all_met(self) -> bool:
        return all(verdict == "met" for verdict, _ in self._verdicts)

    def summarise(self, seconds: float) -> None:
        print("\nTargets")
        for verdict, text in self._verdicts:
            print(f"  {verdict:10} {text.splitlines()[0]}")
        met = sum(verdict == "met" for verdict, _ in self._verdicts)
        print(f"{met} of {len(self._verdicts)} met, in {seconds:.0f} s")

    def _verdict(self, verdict: str, text: str) -> None:
        self.note(f"{verdict}: {text}")
        self._verdicts.append((verdict, f"{self.row:11} {text}"))
