from django.urls import path

from egbe_site.notifications import api, views

api_patterns = [
    path("webhooks", api.Webhooks.as_view(), name="api-webhooks"),
    path("webhooks/<int:pk>", api.WebhookDetail.as_view(), name="api-webhook"),
    path("webhooks/<int:pk>/secret", api.Secret.as_view(), name="api-webhook-secret"),
    path("webhooks/<int:pk>/test", api.SendTest.as_view(), name="api-webhook-test"),
    path("webhooks/<int:pk>/deliveries", api.Deliveries.as_view(), name="api-webhook-deliveries"),
    path("webhooks/<int:pk>/deliveries/<int:delivery>/resend", api.SendAgain.as_view(), name="api-webhook-resend"),
]

page_patterns = [
    path("settings/webhooks", views.WebhooksPage.as_view(), name="webhooks"),
    path("settings/webhooks/new", views.NewWebhookPage.as_view(), name="webhook-new"),
    path("settings/webhooks/<int:pk>", views.WebhookPage.as_view(), name="webhook"),
    path("settings/webhooks/<int:pk>/edit", views.EditWebhookPage.as_view(), name="webhook-edit"),
    path("settings/webhooks/<int:pk>/secret", views.ReplaceSecret.as_view(), name="webhook-secret"),
    path("settings/webhooks/<int:pk>/delete", views.DeleteWebhook.as_view(), name="webhook-delete"),
    path("settings/webhooks/<int:pk>/test", views.SendTest.as_view(), name="webhook-test"),
    path(
        "settings/webhooks/<int:pk>/deliveries/<int:delivery>/resend", views.SendAgain.as_view(), name="webhook-resend"
    ),
    path("settings/email", views.EmailSettingsPage.as_view(), name="email-settings"),
    path("alerts/<int:pk>/dismiss", views.DismissBanner.as_view(), name="alert-dismiss"),
]
