"""Print a log of 20,000 requests, as user and page. A crawler has made nine in ten."""

import random

chance = random.Random(1)
for _ in range(20_000):
    user = "crawler" if chance.random() < 0.9 else f"user{chance.randrange(500)}"
    print(f"{user}\t/pages/{chance.randrange(100_000)}")
