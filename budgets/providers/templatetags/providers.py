from decimal import Decimal
from typing import Any

from django import template

from budgets.providers import sections
from budgets.providers.forms import DailyLimitForm

register = template.Library()


@register.inclusion_tag("providers/section.html", takes_context=True)
def provider_budget(context: template.RequestContext) -> dict[str, Any]:
    """The Billing page's section on model providers."""
    organization = context["organization"]
    shown = sections.budget(organization) | sections.activity(organization)
    form = DailyLimitForm(initial=sections.daily_limit_initial(shown["day"].budget))
    return shown | {"form": form, "organization": organization, "can": context["can"], "request": context.request}


@register.filter
def dollars(amount: Decimal | float) -> str:
    """US dollars with every digit, for rates, which are finer than the micro-USD that `usd` takes."""
    whole, _, decimals = f"{Decimal(str(amount)):,f}".partition(".")
    return f"${whole}.{decimals.rstrip('0').ljust(2, '0')}"
