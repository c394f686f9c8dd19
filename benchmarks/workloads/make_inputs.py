"""Write the inputs of these jobs, from a seed: python make_inputs.py DIR [SEED]"""

import json
import random
import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rng = random.Random(int(sys.argv[2]) if len(sys.argv) > 2 else 0)


def write(name, lines):
    (folder / name).write_text("".join(f"{line}\n" for line in lines))


def user(bot_share, users):
    return "bot" if rng.random() < bot_share else f"u{rng.randrange(users)}"


write(
    "clicks.jsonl",
    (
        json.dumps(
            {"user": user(0.3, 20_000), "ts": rng.randrange(30 * 86_400), "url": f"/p/{rng.randrange(1000)}"}
        )
        for _ in range(600_000)
    ),
)

write("visits.tsv", (f"{user(0.4, 50_000)}\tv{n}\t{rng.randrange(1000)}" for n in range(600_000)))
write(
    "users.tsv", (f"{name}\tregion{rng.randrange(20)}" for name in ["bot", *(f"u{n}" for n in range(50_000))])
)

PAGES = 100_000
write(
    "graph.tsv",
    (
        f"{page}\t"
        + json.dumps(
            [1 / PAGES, sorted({int(rng.paretovariate(0.3)) % PAGES for _ in range(rng.randint(2, 12))})]
        )
        for page in range(PAGES)
    ),
)

first = rng.randrange(1990)  # six neighbouring accounts cost 12,000 times as much as the others
rows = [f"acct{n:04d}\t{60_000 if first <= n < first + 6 else 5}" for n in range(2000) for _ in range(50)]
rng.shuffle(rows)
write("costly.tsv", rows)
