import pytest

from gates.runs.models import Run
from tests.support.bundles import behavior, case, cases, suite
from tests.support.pages import queries_of, visit
from tests.support.runs import OUTAGE, WRONG, named, work

RELEASE = "releases/shop/1.0/"


@pytest.fixture
def shop(hosted):
    hosted.push(
        main=behavior(suite("returns", named("early"), named("late"))), other=behavior(suite("tone", case("a")))
    )
    return hosted


def test_a_blocker_links_to_its_failing_case_and_gives_the_reason(shop, viewer):
    shop.override(late=WRONG)
    run, _ = shop.run()
    page = visit(viewer, RELEASE)
    assert "Blocked 1 of 2 gates keeps this candidate from shipping" in page.text
    assert 'late expected decision "yes", got "wrong"' in page.text
    assert page.links["late"] == run.results.get(case__name="late").get_absolute_url()
    assert "early" not in page.links


def test_failing_cases_that_are_not_listed_are_counted(hosted, viewer):
    hosted.push(main=behavior(suite("s", *cases(failing=13))))
    [run] = hosted.run()
    assert visit(viewer, RELEASE).links["5 more cases"] == run.get_absolute_url()


def test_the_chart_has_each_suite_against_its_own_minimum_weakest_first(hosted, viewer):
    hosted.push(main=behavior(suite("whole", case("a")), suite("most", *cases(3, 1), minimum_pass_rate=0.7)))
    hosted.run()
    page = visit(viewer, RELEASE)
    assert page.charts[0][0]["x"] == [0.75, 1]
    assert "most 75% 70% whole 100% 100%" in page.text


def test_a_suite_that_has_not_run_has_no_rate_and_blocks(shop, viewer):
    shop.run(gates=["other"])
    page = visit(viewer, RELEASE)
    assert "Not run main It has not been run" in page.text
    assert "returns — 100%" in page.text
    assert not page.forms


@pytest.mark.parametrize("path", [RELEASE, "releases/"])
def test_a_page_is_live_until_the_work_ends(shop, viewer, path):
    shop.start()
    assert visit(viewer, path).is_live
    assert "Ready" not in visit(viewer, path).text
    work()
    assert not visit(viewer, path).is_live
    assert "Ready" in visit(viewer, path).text


def test_run_starts_only_what_has_not_run_under_the_releases_own_version(shop, engineer):
    first, *_ = shop.run(gates=["other"])
    shop.push(main=behavior(suite("changed", case("b"))))
    visit(engineer, RELEASE).press("Run what has not run")
    [started] = Run.objects.exclude(pk=first.pk)
    assert (started.gate.name, started.gate.version, started.candidate) == ("main", first.gate.version, "c1")
    work()
    assert "Ready to ship" in visit(engineer, RELEASE).text


@pytest.mark.parametrize(("button", "started"), [("Rerun main", 1), ("Rerun all gates", 2)])
def test_a_second_press_starts_nothing_even_if_the_first_run_has_ended(shop, engineer, button, started):
    shop.run()
    page = visit(engineer, RELEASE)
    assert "Started" in page.press(button).text
    work()
    assert "was already started, by engineer@example.com" in page.press(button).text
    assert Run.objects.count() == 2 + started


def test_a_press_on_a_page_that_shows_an_older_candidate_starts_nothing(shop, engineer):
    shop.run()
    page = visit(engineer, RELEASE)
    shop.run("c2")
    assert "now has another candidate" in page.press("Rerun all gates").text
    assert Run.objects.count() == 4


def test_retry_errors_asks_only_the_unanswered_cases(shop, engineer):
    shop.override(late=OUTAGE)
    shop.run()
    shop.override()
    visit(engineer, RELEASE).press("Retry errors main")
    work()
    assert [result.case.name for result in Run.objects.latest("pk").results.all()] == ["late"]
    page = visit(engineer, RELEASE)
    assert "Ready to ship" in page.text
    assert "Retry errors main" not in page.forms


def test_a_green_rerun_leaves_the_release_blocked(shop, engineer):
    shop.override(late=WRONG)
    shop.run()
    shop.override()
    visit(engineer, RELEASE).press("Rerun main")
    work()
    assert "Failed 1 of 2 passed 1 flaky 2 ·" in visit(engineer, RELEASE).text


def test_a_refusal_is_shown_on_the_release(shop, engineer):
    shop.run()
    shop.configure("")
    page = visit(engineer, RELEASE).press("Rerun main")
    assert "Release 1.0" in page.text
    assert "The server cannot run the target" in page.text


@pytest.mark.parametrize(
    "change", [{"gates": "gone"}, {"scope": "errors"}, {"scope": ""}, {"last_run_seen": "x"}, {"candidate": "\0"}]
)
def test_a_spoiled_form_starts_nothing(shop, engineer, change):
    shop.run()
    assert "Started" not in visit(engineer, RELEASE).press("Rerun all gates", **change).text
    assert Run.objects.count() == 2


def test_earlier_candidates_keep_what_blocked_them(shop, viewer):
    shop.override(late=WRONG)
    shop.run("c1")
    shop.override()
    shop.run("c2")
    shop.run("trial", shadow=True)
    now, earlier = visit(viewer, RELEASE).text.split("Earlier candidates")
    assert "Ready to ship" in now
    assert "c1 Blocked main: returns is under its minimum" in earlier
    assert "trial" not in earlier


def test_names_stay_text_in_pages_forms_and_commands(hosted, engineer):
    name, candidate = "1 <i>'&?#%", '"><i>{{ 7 }}'
    hosted.push(main=behavior(suite("<i>s", case("<i>c", got="<i>"))))
    hosted.run(candidate, name)
    listing = visit(engineer, "releases/")
    page = listing.click(f"shop {name}")
    assert "<i>" not in listing.source + page.source
    assert f"--candidate '{candidate}'" in page.text
    assert f"Started main for {candidate}." in page.press("Rerun main").text


def test_releases_are_listed_newest_first_and_filtered(shop, viewer, outsider):
    shop.run(release="1.0")
    shop.run(release="2.0")

    def listed(member=viewer, **query):
        return [link for link in visit(member, "releases/", **query).links if link.startswith("shop")]

    assert listed() == listed(project="shop") == listed(page="x") == ["shop 2.0", "shop 1.0"]
    assert listed(name="1.") == ["shop 1.0"]
    assert listed(outsider) == []
    assert "egbe run --hosted --release" in visit(outsider, "releases/").text


def test_more_releases_candidates_and_attempts_take_no_more_queries(shop, engineer):
    shop.override(late=WRONG)
    shop.run("c1")
    shop.run("c2")
    before = [queries_of(engineer, path) for path in (RELEASE, "releases/")]
    for candidate, release in [("c3", "1.0"), ("c3", "1.0"), ("c4", "2.0")]:
        shop.run(candidate, release)
    assert [queries_of(engineer, path) for path in (RELEASE, "releases/")] == before
