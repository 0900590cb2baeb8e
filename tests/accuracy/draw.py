"""Draws a run from a seed: what is planted, in what setting, and which findings would be right."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass, field

FILE_SYSTEMS = ["ext4", "ext4", "xfs", "btrfs"]
STACKS = ["plain", "plain", "linear", "crypt", "mirror", "loop"]
READERS = ["reader", "workers"]
COMMITTERS = ["committer", "committer", "sqlite", "db_bench"]
# What a bulk writer does through the page cache has three honest names.
CACHED_WRITES = ["writeback_burst", "noisy_neighbour", "journal_wait"]


@dataclass
class Draw:
    """The guest's scripts get each field but the lists as a variable."""

    seed: int
    kernel: str
    victim: str
    file_system: str
    stack: str
    latency_us: int
    depth: int
    scheduler: str
    jitter_percent: int
    # From 1 to 3. Each plant scales itself by it.
    severity: int
    background: str
    # Whether each program has a cgroup of its own, or all are in the root.
    has_units: bool
    # A function in plants.sh.
    plant: str = "nothing"
    # The row of the results.
    kind: str = "healthy"
    # A finding is right if it has one of these causes, and names one of these culprits.
    causes: list[str] = field(default_factory=list)
    culprits: list[str] = field(default_factory=list)

    def expect(self, plant: str, causes: list[str], culprits: list[str]) -> None:
        self.plant, self.causes, self.culprits = plant, causes, culprits

    def disks(self) -> list[str]:
        # A loop device is a disk too, to whoever uses it.
        return ["sda", *{"mirror": ["sdb"], "loop": ["loop0"]}.get(self.stack, [])]

    def __str__(self) -> str:
        return (
            f"{self.plant}/{self.severity} {self.victim} {self.file_system} {self.stack} "
            f"{self.latency_us / 1000:g}ms±{self.jitter_percent}%x{self.depth} {self.scheduler} "
            f"{self.background} {'units' if self.has_units else 'root'} {self.kernel}"
        )


def use_victim(draw: Draw, dice: random.Random, victims: list[str]) -> None:
    draw.victim = dice.choice(victims)
    if draw.file_system == "raw" and draw.victim not in READERS:
        draw.file_system = dice.choice(FILE_SYSTEMS)


def use_file_system(draw: Draw, dice: random.Random) -> None:
    draw.file_system = dice.choice(FILE_SYSTEMS)


def narrow(draw: Draw, dice: random.Random) -> None:
    draw.depth = dice.choice([1, 2, 2, 4])
    # A faster one would be limited by the emulator.
    draw.latency_us = max(draw.latency_us, 2500 * draw.depth)


def healthy(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, [*READERS, *READERS, *COMMITTERS, "cached_reader", "logger"])
    draw.plant = dice.choice(["nothing", "nothing", "load_with_room", "load_elsewhere"])
    if draw.plant == "load_with_room":
        draw.depth, draw.latency_us = 32, max(draw.latency_us, 6000)


def direct_neighbour(plants: list[str], culprits: list[str]) -> Callable[[Draw, random.Random], None]:
    def choose(draw: Draw, dice: random.Random) -> None:
        narrow(draw, dice)
        draw.expect(dice.choice(plants), ["noisy_neighbour"], culprits)
        if draw.victim in COMMITTERS and draw.plant not in ("deep_reader", "many_readers"):
            draw.causes.append("journal_wait")

    return choose


def cached_neighbour(draw: Draw, dice: random.Random) -> None:
    narrow(draw, dice)
    use_file_system(draw, dice)
    draw.expect(dice.choice(["synced_import", "flushed_import"]), CACHED_WRITES, ["import"])


def own_thread(draw: Draw, dice: random.Random) -> None:
    narrow(draw, dice)
    use_victim(draw, dice, ["sqlite"])
    draw.expect("own_thread", CACHED_WRITES, ["compactor", "python3", "database"])


def slow_device(draw: Draw, dice: random.Random) -> None:
    draw.expect(dice.choice(["slow_disk", "slow_disk", "mildly_slow_disk"]), ["slow_device"], draw.disks())


def slow_flush(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, COMMITTERS)
    draw.latency_us = min(draw.latency_us, 3000)
    draw.expect("slow_flush", ["slow_flush"], draw.disks())


def cgroup_limit(draw: Draw, dice: random.Random) -> None:
    draw.has_units = True
    draw.expect("io_limit", ["cgroup_limit"], ["database"])


def dirty_throttle(draw: Draw, dice: random.Random) -> None:
    narrow(draw, dice)
    use_victim(draw, dice, ["logger"])
    draw.expect("dirty_limit", ["dirty_throttle"], ["import"])


def cache_miss(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, ["cached_reader"])
    draw.expect("dropped_cache", ["cache_miss"], ["/srv/table"])


def memory_pressure(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, ["cached_reader"])
    draw.has_units = True
    draw.expect("memory_limit", ["memory_pressure"], ["database"])


def cpu_starved(draw: Draw, dice: random.Random) -> None:
    draw.has_units = True
    plant, culprit = dice.choice([("cpu_quota", "database"), ("cpu_rival", "build")])
    draw.expect(plant, ["cpu_starved"], [culprit])


def frozen(draw: Draw, dice: random.Random) -> None:
    if draw.stack in ("linear", "crypt"):
        draw.expect("suspended_volume", ["frozen"], ["snapshot"])
    else:
        use_victim(draw, dice, [*COMMITTERS, "logger"])
        draw.expect("frozen_file_system", ["frozen"], ["snapshot"])


def lock_wait(draw: Draw, dice: random.Random) -> None:
    narrow(draw, dice)
    draw.victim, draw.file_system = "logger", dice.choice(["ext4", "xfs"])
    draw.expect("file_lock", ["lock_wait"], ["import"])


def journal_wait(draw: Draw, dice: random.Random) -> None:
    draw.victim, draw.file_system = "committer", dice.choice(["ext4", "btrfs"])
    if draw.file_system == "ext4":
        draw.has_units = True
        # The commit waits for data that the import's own limit holds back.
        draw.expect("held_commit", ["journal_wait", "cgroup_limit"], ["import"])
    else:
        narrow(draw, dice)
        draw.expect("flushing_commit", CACHED_WRITES, ["import"])


def rebuild(draw: Draw, dice: random.Random) -> None:
    narrow(draw, dice)
    draw.stack = "mirror"
    draw.expect("mirror_check", ["rebuild"], ["md0"])


def discard_burst(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, READERS)
    draw.file_system, draw.stack = dice.choice(["ext4", "xfs"]), dice.choice(["plain", "linear"])
    draw.depth = 1
    draw.expect("trim", ["discard_burst"], ["fstrim"])


def io_errors(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, READERS)
    draw.stack = dice.choice(["plain", "linear", "crypt"])
    draw.expect("bad_sectors", ["io_errors"], draw.disks())


def stuck_io(draw: Draw, dice: random.Random) -> None:
    draw.expect("dropped_commands", ["stuck_io"], draw.disks())


def no_space(draw: Draw, dice: random.Random) -> None:
    draw.victim, draw.file_system = "committer", "ext4"
    draw.expect("full_file_system", ["no_space"], ["/srv"])


def queue_wait(draw: Draw, dice: random.Random) -> None:
    draw.victim, draw.stack = "crowd", dice.choice(["plain", "linear"])
    draw.latency_us, draw.depth, draw.scheduler = dice.choice([20000, 30000]), 32, "mq-deadline"
    draw.expect("few_requests", ["queue_wait"], draw.disks())


def device_limit(draw: Draw, dice: random.Random) -> None:
    use_victim(draw, dice, READERS)
    draw.stack, draw.jitter_percent, draw.depth = dice.choice(["plain", "linear"]), 0, 64
    draw.expect("ceiling", ["device_limit"], ["nullb0"])


def remote_filesystem(draw: Draw, dice: random.Random) -> None:
    draw.victim, draw.file_system, draw.stack = "committer", dice.choice(["fuse", "nfs"]), "plain"
    draw.background = "none"
    draw.expect("absent_server", ["remote_filesystem"], ["/srv"])


# Each kind's cards in a deck of 52. A quarter are healthy, and a third of the rest are contention.
KINDS: dict[str, tuple[int, Callable[[Draw, random.Random], None]]] = {
    "healthy": (13, healthy),
    "contention: one process": (3, direct_neighbour(["deep_reader", "large_writer"], ["backup"])),
    "contention: one job's processes": (2, direct_neighbour(["many_readers", "many_writers"], ["backup"])),
    "contention: short processes": (3, direct_neighbour(["short_copies"], ["dd", "nightly"])),
    "contention: cached writes": (3, cached_neighbour),
    "contention: own thread": (2, own_thread),
    "slow_device": (4, slow_device),
    "cgroup_limit": (2, cgroup_limit),
    "cpu_starved": (2, cpu_starved),
    "frozen": (2, frozen),
    "journal_wait": (2, journal_wait),
    "memory_pressure": (2, memory_pressure),
    "cache_miss": (1, cache_miss),
    "device_limit": (1, device_limit),
    "dirty_throttle": (1, dirty_throttle),
    "discard_burst": (1, discard_burst),
    "io_errors": (1, io_errors),
    "lock_wait": (1, lock_wait),
    "no_space": (1, no_space),
    "queue_wait": (1, queue_wait),
    "rebuild": (1, rebuild),
    "remote_filesystem": (1, remote_filesystem),
    "slow_flush": (1, slow_flush),
    "stuck_io": (1, stuck_io),
}


def kind_of(seed: int) -> str:
    """Seeds are dealt from shuffled decks, so that any hundred in a row have every kind."""
    deck = [kind for kind, (cards, _) in KINDS.items() for _ in range(cards)]
    number, place = divmod(seed - 1, len(deck))
    random.Random(f"deck {number}").shuffle(deck)
    return deck[place]


def draw_from(seed: int) -> Draw:
    dice = random.Random(seed)
    draw = Draw(
        seed=seed,
        kind=kind_of(seed),
        kernel=dice.choice(["6.1", "6.12"]),
        victim="reader",
        file_system=dice.choice([*FILE_SYSTEMS, "raw"]),
        stack=dice.choice(STACKS),
        latency_us=dice.choice([2000, 3000, 4000, 6000, 8000]),
        depth=dice.choice([2, 4, 32]),
        scheduler=dice.choice(["mq-deadline", "none"]),
        jitter_percent=dice.choice([0, 15, 30, 30, 45]),
        severity=dice.randint(1, 3),
        background=dice.choice(["none", "monitor", "monitor", "shipper"]),
        has_units=dice.random() < 0.5,
    )
    use_victim(draw, dice, [*READERS, *READERS, *COMMITTERS])
    KINDS[draw.kind][1](draw, dice)
    return draw


def wander(draw: Draw) -> list[tuple[float, int]]:
    """A minute of the disk's latency, as steps of so many seconds at such a percentage of its mean.

    It drifts by about the jitter, and remembers where it was for a second. Every five seconds or so
    it has a spike of 50 ms.
    """
    dice = random.Random(f"wander {draw.seed}")
    spread, memory = math.log1p(draw.jitter_percent / 100) * 0.7, 0.8
    level = dice.gauss(0, spread)
    steps = []
    for _ in range(300):
        level = memory * level + dice.gauss(0, spread * math.sqrt(1 - memory**2))
        steps.append((0.2, round(100 * math.exp(level))))
        if draw.jitter_percent and dice.random() < 0.04:
            steps.append((0.05, dice.randint(300, 800)))
    return steps
