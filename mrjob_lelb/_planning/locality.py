"""Where following the nodes' holdings wins real locality, and where it would only follow chance."""

from __future__ import annotations

import math
from typing import Sequence

from mrjob_lelb._planning.balance import stretches
from mrjob_lelb._planning.bounds import SLACK
from mrjob_lelb._planning.lots import Columns, Lot
from mrjob_lelb._planning.problem import Problem
from mrjob_lelb._planning.refined import Outcome

_WORTH_RANGES = 0.03  # of all records: the least that ranges must keep local to be worth their cost
_WORTH_A_RANGE = 0.08  # of its records: the least by which the owner must hold more than it does of all


def local_leads(columns: Columns, lots: Sequence[Lot], owners: Sequence[int], nodes: int) -> list[float]:
    """For each lot, the share of it that its owner holds beyond its share of all records.

    The lead is 0 where it could be the sample's noise or is not worth having, and everywhere if all leads
    together are not.
    """
    on_node = [0.0] * nodes
    for lot in lots:
        for node, records in lot.held.items():
            on_node[node] += records
    total = sum(on_node)
    leads = []
    won = 0.0
    for lot, owner in zip(lots, owners):
        records = sum(lot.held.values())
        lead = lot.held.get(owner, 0) / records - on_node[owner] / total if records else 0
        # A local reduce leaves fewer records, and only those say where the lot's load comes from.
        seen = min(lot.unit.records * columns.fraction, records)
        if lead <= max(_WORTH_A_RANGE, _lead_by_chance(seen, nodes) / 2):
            lead = 0
        leads.append(lead)
        won += lead * records
    return leads if won > _WORTH_RANGES * total else [0.0] * len(lots)


def one_stretch_each(
    columns: Columns, lots: Sequence[Lot], problem: Problem, outcome: Outcome
) -> list[int] | None:
    """For a sort: one stretch per node, if all that `outcome` wins over that could be the sample's noise.

    In evenly mixed data some node leads in every range by chance. Following it wins nothing on the real
    input, and makes a part of every range.
    """
    owners = stretches(problem.loads, problem.capacities)
    won = beyond_noise = 0.0
    for lot, chosen, in_order in zip(lots, outcome.owners, owners):
        seen = lot.unit.records * columns.fraction
        if lot.unit.key is None:  # a key may stand for many rows, but was seen as one
            seen = min(seen, columns.cells(lot.first, lot.end))
        noise = lot.unit.records * _lead_by_chance(seen, len(problem.capacities))
        lead = lot.held.get(chosen, 0) - lot.held.get(in_order, 0)
        won += lead
        if columns.fraction == 1 or abs(lead) > noise:
            beyond_noise += lead
    balanced = problem.heaviest(owners) <= (outcome.limit or 0) * SLACK
    worth = _WORTH_RANGES * sum(lot.unit.records for lot in lots)
    return owners if balanced and min(won, beyond_noise) <= worth else None


def _lead_by_chance(seen: float, nodes: int) -> float:
    """By Bernstein's inequality, one of equal nodes seldom leads another by a larger share of `seen`."""
    return (2 * math.sqrt(2 * math.log(nodes) * seen / nodes) + math.log(nodes) / 2) / max(seen, 1)
