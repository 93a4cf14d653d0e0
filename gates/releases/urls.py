from django.urls import path

from gates.releases import api

api_patterns = [
    path("projects/<str:project>/releases", api.Releases.as_view(), name="api-releases"),
    path("projects/<str:project>/releases/<str:name>", api.ReleaseDetail.as_view(), name="api-release"),
]
