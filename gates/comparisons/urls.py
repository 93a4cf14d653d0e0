from django.urls import URLPattern, path

from gates.comparisons import views

api_patterns: list[URLPattern] = []

page_patterns = [
    path("runs/<int:pk>/comparison", views.RunComparison.as_view(), name="run-comparison"),
    path("releases/<str:project>/<str:name>/comparison/", views.ReleaseComparison.as_view(), name="release-comparison"),
]
