from budgets.results.recounting import Check

CHECKS: list[Check] = []
