from django.urls import path

from gates.releases import api, views

api_patterns = [
    path("projects/<str:project>/releases", api.Releases.as_view(), name="api-releases"),
    path("projects/<str:project>/releases/<str:name>", api.ReleaseDetail.as_view(), name="api-release"),
]

page_patterns = [
    path("releases/", views.Releases.as_view(), name="releases"),
    path("releases/<str:project>/<str:name>/", views.ReleasePage.as_view(), name="release"),
    path("releases/<str:project>/<str:name>/run/", views.RunGates.as_view(), name="release-run"),
]
