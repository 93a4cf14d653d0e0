from django.urls import path

from gates.runs import api

api_patterns = [
    path("projects/<str:project>/runs", api.Runs.as_view(), name="api-runs"),
    path("runs/<int:pk>", api.RunDetail.as_view(), name="api-run"),
    path("runs/<int:pk>/results", api.Results.as_view(), name="api-run-results"),
    path("runs/<int:pk>/rerun", api.Rerun.as_view(), name="api-run-rerun"),
    path("runs/<int:pk>/cancel", api.Cancel.as_view(), name="api-run-cancel"),
]
