from django.urls import path

from egbe_site.audit import api, views

api_patterns = [path("audit-log", api.AuditLog.as_view(), name="api-audit-log")]

page_patterns = [
    path("audit-log", views.AuditLogPage.as_view(), name="audit-log"),
    path("audit-log.csv", views.AuditLogExport.as_view(), name="audit-log-export"),
]
