"""The values that every layer shares: the plan, the limit, the budget, options and errors."""
