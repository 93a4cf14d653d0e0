from django.urls import path

from budgets.providers import api, views

api_patterns = [
    path("costs/price-cards", api.PriceCards.as_view(), name="api-price-cards"),
    path("costs/price-proposal", api.PriceProposal.as_view(), name="api-price-proposal"),
    path("costs/provider-budget", api.Budget.as_view(), name="api-provider-budget"),
    path("costs/provider-attempts", api.Attempts.as_view(), name="api-provider-attempts"),
    path("costs/provider-attempts/<int:pk>/reconcile", api.Reconcile.as_view(), name="api-provider-attempt-reconcile"),
]

page_patterns = [
    path("settings/models", views.ModelsPage.as_view(), name="models"),
    path("settings/models/review", views.ReviewPage.as_view(), name="price-card-review"),
    path("settings/billing/daily-budget", views.DailyBudgetPage.as_view(), name="provider-budget"),
    path("settings/billing/attempts", views.AttemptsPage.as_view(), name="provider-attempts"),
    path("settings/billing/attempts/reconcile", views.ReconcilePage.as_view(), name="provider-attempts-reconcile"),
]
