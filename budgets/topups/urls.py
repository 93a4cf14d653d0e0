from django.urls import path

from budgets.topups import api, views

api_patterns = [
    path("billing/agent-payments/top-ups", api.TopUps.as_view(), name="api-top-ups"),
    path("billing/agent-payments/top-ups/<str:token>", api.TopUpDetail.as_view(), name="api-top-up"),
    path("billing/agent-payments/top-ups/<str:token>/pay", api.Pay.as_view(), name="api-top-up-pay"),
    path("billing/agent-payments/top-ups/<str:token>/reconcile", api.Reconcile.as_view(), name="api-top-up-reconcile"),
]

page_patterns = [
    path("settings/billing/top-ups/<int:pk>/reconcile", views.ReconcilePage.as_view(), name="top-up-reconcile"),
]
