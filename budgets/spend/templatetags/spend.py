from django import template

from egbe_site.ui.figures import usd

register = template.Library()

MICRO_USD_PER_CENT = 10_000


@register.filter
def cents(micro_usd: int) -> str:
    """An estimated sum, rounded up to the cent. What is less than a cent keeps its digits."""
    return usd(
        micro_usd if micro_usd < MICRO_USD_PER_CENT else -(-micro_usd // MICRO_USD_PER_CENT) * MICRO_USD_PER_CENT
    )
