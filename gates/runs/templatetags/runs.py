from django import template

from gates.runs.pages import wording

register = template.Library()

register.filter(wording.outcome)
register.filter(wording.time_taken)
