"""The lab's machines, read from machines/ and rates/. docs/testing.md explains their keys."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LAB = Path(__file__).resolve().parent
# The bits of an x86 event select register.
SELECT = {"event": "0-7,32-35", "umask": "8-15", "edge": "18", "any": "21", "inv": "23",
          "cmask": "24-31"}
# What a hypervisor's filter lets through: cycles, instructions, reference cycles (twice),
# the last-level cache's references and misses, branches and their misses, and slots.
ARCHITECTURAL = {0x3c, 0xc0, 0x13c, 0x300, 0x4f2e, 0x412e, 0xc4, 0xc5, 0x1a4}


def numbers(ranges: str) -> list[int]:
    """'0-2,32' -> [0, 1, 2, 32]"""
    spans = [[int(n) for n in part.split("-")] for part in ranges.split(",") if part]
    return [n for span in spans for n in range(span[0], span[-1] + 1)]


def mask(ranges: str) -> int:
    return sum(1 << n for n in numbers(ranges))


def encode(terms: str) -> int:
    config = 0
    for term in terms.split(","):
        name, value = term.split("=")
        for i, bit in enumerate(numbers(SELECT[name])):
            config |= (int(value, 0) >> i & 1) << bit
    return config


@dataclass
class Event:
    terms: str
    per_us: float
    then: float | None = None
    generic: str | None = None


@dataclass
class Core:
    """One kind of core. The CPUs take the kinds in turn."""
    general: int
    events: dict[str, Event]
    expected: dict[str, float]
    then: dict[str, float]
    pmu: str = "cpu"
    fixed: str = ""
    metrics: bool = False
    model: int = 0


@dataclass
class UncoreEvent:
    config: int
    per_us: int
    scale: str
    unit: str


@dataclass
class Uncore:
    """A PMU that modelpmu.c models."""
    name: str
    cpumask: str
    events: dict[str, UncoreEvent]


@dataclass
class Machine:
    arch: str = "amd64"
    cpu: str = ""
    smp: str = "2"
    kernel: str = "6.12"
    hypervisor: bool = False
    icount: int | None = None
    version: int = 0
    extended: bool = False
    architectural_only: bool = False
    exact_instructions: bool = False
    phase_ms: int = 1000
    cores: list[Core] = field(default_factory=list)
    uncores: list[Uncore] = field(default_factory=list)

    def set_rate(self, name: str, per_us: float) -> None:
        events = [core.events[name] for core in self.cores if name in core.events]
        if not events:
            raise ValueError(f"this machine has no event {name}")
        for event in events:
            event.per_us, event.then = per_us, None

    def registers(self) -> str:
        """The PMU, in the form that qemu/pmu.c reads."""
        lines = [f"pmu {self.version} {self.extended:d} {self.phase_ms} 0 "
                 f"{self.exact_instructions:d}"]
        for core in self.cores:
            counters = mask(core.fixed) << 32 | (1 << core.general) - 1
            lines.append(f"core {counters:x} {core.metrics:d} {core.model:x}")
            for event in core.events.values():
                code = encode(event.terms)
                then = event.per_us if event.then is None else event.then
                if code in ARCHITECTURAL or not self.architectural_only:
                    lines.append(f"rate {code:x} {event.per_us} {then}")
        return "\n".join(lines) + "\n"


def read_rates(name: str | None) -> dict[str, Any]:
    """A file of rates/, laid over the one that it is `like`."""
    if name is None:
        return {"events": {}, "expected": {}, "then": {}}
    own = tomllib.loads((LAB / f"rates/{name}.toml").read_text())
    rates = read_rates(own.pop("like", None))
    for event, keys in own.pop("events", {}).items():
        rates["events"][event] = rates["events"].get(event, {}) | keys
    for event in own.pop("without", []):
        del rates["events"][event]
    return rates | own


def read_core(keys: dict[str, Any]) -> Core:
    rates = read_rates(keys.pop("rates", None))
    rates["events"] = {name: Event(**event) for name, event in rates["events"].items()}
    return Core(**(rates | keys))


def read_uncore(keys: dict[str, Any]) -> Uncore:
    events = {name: UncoreEvent(**event) for name, event in keys.pop("events").items()}
    return Uncore(events=events, **keys)


def read_machine(name: str) -> Machine:
    """`name` is that of a file in machines/, or a path."""
    keys = tomllib.loads(Path(name if "/" in name else LAB / f"machines/{name}.toml").read_text())
    cores = [read_core(core) for core in keys.pop("core", [])]
    uncores = [read_uncore(uncore) for uncore in keys.pop("uncore", [])]
    return Machine(cores=cores, uncores=uncores, **keys)
