from django.urls import path
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

api_patterns = [
    path("schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    # The split view serves its script as a file, which the content security policy allows.
    path("docs", SpectacularSwaggerSplitView.as_view(url_name="api-schema"), name="api-docs"),
]
