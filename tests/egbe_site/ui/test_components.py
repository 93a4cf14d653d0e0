import re
from fractions import Fraction
from pathlib import Path

import pytest
from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.template import RequestContext, Template
from django.test import RequestFactory
from django.utils.html import escape
from django_cotton.compiler_regex import CottonCompiler

from egbe_site.ui.statuses import LOOKS

MARKUP = "\"'><script>alert(1)</script> &amp; {{ 7 }}"
TEXT_ATTRIBUTES = {
    "button": "href variant icon title",
    "callout": "title tone id",
    "card title='t'": "subtitle footer actions id",
    "card": "title",
    "code": "label",
    "copy": "value label",
    "disclosure": "summary id",
    "empty": "title icon",
    "fact": "label",
    "filters": "label",
    "form": "action submit confirm",
    "item title='t'": "href status",
    "item": "title",
    "layouts.centered": "title subtitle footer",
    "meter": "status",
    "post-button": "action confirm value",
    "progress": "label tone",
    "stat": "label value tone",
    "status": "value",
    "tab": "href",
    "table": "label",
    "tabs": "label",
    "tag": "title icon",
    "verdict": "value title",
}


def render(source, path="/", **context):
    return Template(CottonCompiler().process(source)).render(RequestContext(RequestFactory().get(path), context))


@pytest.mark.parametrize("binding", ['{}="{{{{ text }}}}"', ':{}="text"'])
@pytest.mark.parametrize(
    ("component", "attribute"), [(tag, name) for tag, names in TEXT_ATTRIBUTES.items() for name in names.split()]
)
def test_text_in_an_attribute_is_escaped_exactly_once(component, attribute, binding):
    html = render(f"<c-{component} {binding.format(attribute)} />", text=MARKUP)
    assert escape(MARKUP) in html
    assert "alert(1)" not in html.replace(escape(MARKUP), "")


@pytest.mark.parametrize("component", TEXT_ATTRIBUTES)
def test_a_variable_of_the_page_does_not_leak_into_a_component(component):
    names = " ".join(TEXT_ATTRIBUTES.values()).split()
    assert "leaked" not in render(f"<c-{component} />", **dict.fromkeys(names, "leaked"))


def test_every_status_has_a_word_and_an_icon_that_exists():
    icons = Path(settings.ASSETS_DIR, "templates/ui/icons.html").read_text()
    for status, look in LOOKS.items():
        html = render('<c-status :value="status" />', status=status)
        assert look.label in html
        assert f'href="#icon-{look.icon}"' in html
        assert f'id="icon-{look.icon}"' in icons


@pytest.mark.parametrize("status", [None, "", "finished", "waived", "something new", True])
def test_only_a_pass_is_green(status):
    assert "tone-good" not in render('<c-status :value="status" /><c-verdict :value="status" />', status=status)


@pytest.mark.parametrize(
    ("rate", "minimum", "words"),
    [
        (Fraction(9, 10), 0.9, "meets the minimum"),
        (Fraction(899_999, 1_000_000), 0.9, "below the minimum"),
        (0, 0.9, "below the minimum"),
        (None, 0, "no results"),
        (1, None, "no minimum"),
    ],
)
def test_a_meter_is_green_only_at_or_above_its_minimum(rate, minimum, words):
    html = render('<c-meter :rate="rate" :minimum="minimum" />', rate=rate, minimum=minimum)
    assert words in html
    assert ("tone-good" in html) == (words == "meets the minimum")


@pytest.mark.parametrize(("value", "total", "width"), [(1, 4, "25.00%"), (9, 4, "100.00%"), (0, 0, "0.00%")])
def test_a_progress_bar_stays_inside_its_track(value, total, width):
    assert f'width="{width}"' in render('<c-progress :value="value" :total="total" />', value=value, total=total)


def test_paging_keeps_the_filters():
    html = render('<c-pagination :page="page" />', "/?q=a%26b&page=2", page=Paginator(range(25), 10).page(2))
    assert re.findall(r'href="(\?.*?)"', html) == ["?q=a%26b&amp;page=1", "?q=a%26b&amp;page=3"]


def test_a_form_shows_every_error_and_ties_it_to_its_field():
    class Form(forms.Form):
        name = forms.CharField(help_text="Help")
        scopes = forms.MultipleChoiceField(choices=[("a", "A")], widget=forms.CheckboxSelectMultiple)
        agreed = forms.BooleanField()
        revision = forms.IntegerField(widget=forms.HiddenInput)

    form = Form({})
    form.add_error(None, MARKUP)
    html = render('<c-form :form="form" />', form=form)

    assert escape(MARKUP) in html
    assert "csrfmiddlewaretoken" in html
    assert html.count("This field is required.") == 4
    described_by = " ".join(re.findall(r'aria-describedby="(.*?)"', html)).split()
    assert len(described_by) == 4
    assert all(f' id="{name}"' in html for name in described_by)
