"""Seeded, scripted routes through the upper GI tract. Whatever is measured on them is SIMULATED."""

import random
from dataclasses import dataclass
from itertools import groupby

from appliance.clinical.anatomy import ORGANS
from appliance.exam.events import Prompted
from appliance.signals.alerts import lamps_for
from appliance.signals.boards import Lamp
from tests.exam.scripts import VIEWS, health_with, of, play
from tests.fakes import ABILITIES, ASSESSABLE, PROTOCOL, inside

KINDS = "stomach first", "duodenum first", "hiatus hernia", "long therapy"
GASTRIC = [region for region in ASSESSABLE if ORGANS[region] == "stomach"]
RATE_HZ = 5


@dataclass(frozen=True)
class Outcome:
    kind: str
    skipped: str | None
    sounds: int
    told_in_stomach: bool
    told: bool


def stops(kind, skipped, rng):
    """Each place with its seconds. Stops are joined by a blur, and some are only glimpses."""
    turn = rng.sample(["incisura", "body-retroflexed", "fundus"], 3)
    turn.insert(rng.randrange(4), "body") if rng.random() < 0.3 else None
    duodenum = ["antrum", "duodenum", "antrum"]
    stomach_first = kind == "stomach first" or (kind != "duodenum first" and rng.random() < 0.5)
    between = ["body"] * (rng.random() < 0.6)
    middle = [*turn, *between, *duodenum] if stomach_first else [*duodenum, *between, *turn]
    middle = ["antrum"] * (stomach_first and rng.random() < 0.5) + middle
    route = [(place, rng.uniform(4, 25)) for place in ("oesophagus", "body", *middle)]
    if kind == "hiatus hernia":
        looks = [
            (p, rng.uniform(3, 8)) for _ in range(rng.randint(1, 3)) for p in ("oesophagus", "body")
        ]
        at = rng.choice([n + 1 for n, (place, _) in enumerate(route) if place == "body"])
        route[at:at] = looks
    if kind == "long therapy":
        at = rng.choice([n + 1 for n, (place, _) in enumerate(route) if place in GASTRIC])
        route.insert(at, (rng.choice(["ulcer", "mucosa", "blur"]), rng.uniform(60, 200)))
    route += [("body", rng.uniform(2, 15))]
    route = [("blur", 2) if place == skipped else (place, s) for place, s in route]
    if skipped == "antrum":  # and so no duodenum either
        route = [stop for stop in route if stop[0] != "duodenum"]
    joined = [step for stop in route for step in (stop, ("blur", rng.uniform(0, 1.5)))]
    return [*joined, ("oesophagus", rng.uniform(6, 30))]


def _noisy(place, rng):
    """One frame in ten is unclear, and one in twenty names a region at random."""

    def view(time_s):
        chance = rng.random()
        if chance < 0.05 and place in ASSESSABLE:
            return inside(time_s, rng.choice(ASSESSABLE))
        return VIEWS["blur" if chance > 0.9 else place](time_s)

    return view


def script_of(route, rng):
    return [("outside", 2), *((_noisy(place, rng), s) for place, s in route), ("outside", 2)]


def outcome(seed):
    """Of each six seeds, five skip a region."""
    rng = random.Random(seed)
    kind, skipped = KINDS[seed // 6 % len(KINDS)], [*GASTRIC, None][seed % 6]
    route, starts_s = stops(kind, skipped, rng), []
    events = play(script_of(route, rng), RATE_HZ, started=starts_s.append)[1]
    prompts, ends_s = of(Prompted, events), 2 + sum(s for _, s in route)

    def names_it(words):
        rest = words.replace("Body, retroflexed", "") if skipped == "body" else words
        return PROTOCOL.region_words(skipped) in rest

    # Only what is said once the route's other regions are done counts, so no early guess does.
    elapsed_s, first_s = 2.0, {}
    for place, length_s in route:
        first_s.setdefault(place, elapsed_s)
        elapsed_s += length_s
    due_s = max(first_s[region] for region in GASTRIC if region in first_s)
    told_s = [p.time_s + starts_s[0] for p in prompts if skipped and names_it(p.words)]
    in_stomach = any(due_s <= time_s < ends_s - route[-1][1] for time_s in told_s)
    sounds = sum(prompt.audible for prompt in prompts)
    return Outcome(kind, skipped, sounds, in_stomach, any(due_s <= t < ends_s for t in told_s))


def lamps_of_a_list(seed, exams=10):
    """What the lamp shows through a list, with the scope changed between cases."""
    rng, script, views, lamps = random.Random(seed), [], [], []
    for number in range(exams):
        route = stops(KINDS[number % 3], None, rng)
        route.insert(rng.randrange(2, len(route), 2), ("frozen", rng.uniform(1, 20)))
        script += [(VIEWS[place], s) for place, s in [("outside", 2), *route]]
        script += [(VIEWS["outside"], rng.uniform(0.4, 40)), (VIEWS["bars"], rng.uniform(30, 60))]

    def noting(view_at):
        return lambda time_s: views.append(view_at(time_s)) or views[-1]

    def watch(view):
        lamps.append(lamps_for(view, ABILITIES, health_with(views[-1]), False))

    play([(noting(view_at), s) for view_at, s in script], RATE_HZ, watch=watch)
    return [Lamp(lit) for lit, _ in groupby(lamps)]
