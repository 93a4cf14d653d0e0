from django.urls import URLPattern

api_patterns: list[URLPattern] = []
page_patterns: list[URLPattern] = []
