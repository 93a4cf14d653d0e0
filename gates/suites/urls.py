from django.urls import path

from gates.suites import api

api_patterns = [
    path("bundles", api.Push.as_view(), name="api-push"),
    path("projects", api.Projects.as_view(), name="api-projects"),
    path("projects/<str:project>/bundles", api.Bundles.as_view(), name="api-bundles"),
]
