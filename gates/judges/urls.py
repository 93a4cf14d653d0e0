from django.urls import path

from gates.judges import api, views

api_patterns = [
    path("llm-judge/configs", api.Configs.as_view(), name="api-judge-configs"),
    path("llm-judge/configs/<int:pk>", api.Config.as_view(), name="api-judge-config"),
    path("llm-judge/estimate", api.Estimates.as_view(), name="api-judge-estimate"),
]

page_patterns = [
    path("settings/judges", views.JudgesPage.as_view(), name="judges"),
    path("settings/judges/new", views.NewJudgePage.as_view(), name="judge-new"),
    path("settings/judges/<int:pk>", views.JudgePage.as_view(), name="judge"),
]
