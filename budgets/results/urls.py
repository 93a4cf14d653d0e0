from django.urls import path

from budgets.results import api

api_patterns = [
    path("costs/result-budget", api.Budget.as_view(), name="api-result-budget"),
    path("costs/holds", api.Holds.as_view(), name="api-holds"),
    path("costs/holds/<int:pk>/reconcile", api.Reconcile.as_view(), name="api-hold-reconcile"),
]
