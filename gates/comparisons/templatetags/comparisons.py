from django import template

from gates.engine.comparison import wording
from gates.engine.comparison.comparing import Conclusion

register = template.Library()
register.filter("interval", wording.interval_words)
register.filter("p_value", wording.p_words)


@register.filter
def conclusion(value: Conclusion) -> str:
    return wording.CONCLUSIONS[value]
