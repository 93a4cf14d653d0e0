from tests.support.holds import held, set_cap


def test_each_threshold_of_the_cap_alerts_once_and_refuses_nothing(project, viewer):
    for count in (4_999, 1, 1, 2_999, 2_000):
        held(project, count)

    texts = [alert.text for alert in project.organization.alerts.order_by("pk")]

    assert [text.partition(" ")[0] for text in texts] == ["50%", "80%", "100%"]
    assert texts[-1] in viewer.browser.get("/orgs/acme/").text


def test_raising_the_cap_takes_its_banner_down(project, viewer):
    held(project, 10_000)

    set_cap(project.organization, 100_000)

    assert "100% of the cap" not in viewer.browser.get("/orgs/acme/").text
