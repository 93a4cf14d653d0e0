from django.urls import path

from budgets.billing import views

page_patterns = [
    path("settings/billing", views.BillingPage.as_view(), name="billing"),
    path("settings/billing/cap-preview", views.CapPreview.as_view(), name="billing-cap-preview"),
    path("settings/billing/reconcile", views.ReconcilePage.as_view(), name="billing-reconcile"),
    path("settings/billing/statement.csv", views.StatementExport.as_view(), name="billing-statement"),
    path("settings/billing/itemized.csv", views.StatementExport.as_view(itemized=True), name="billing-itemized"),
]
