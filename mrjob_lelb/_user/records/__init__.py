"""How a user's keys and values are encoded, sorted and decoded between mapper and reducer."""
