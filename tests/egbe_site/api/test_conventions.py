import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from egbe_site.formats.limits import MEGABYTE
from tests.support.members import api_client

pytestmark = pytest.mark.urls("tests.egbe_site.api.routes")


def send(member, body, path="/api/echo", **options):
    return member.api.post(path, body, content_type="application/json", **options)


def error_of(response, status, code):
    assert response.status_code == status
    error = response.json()["error"]
    assert set(error) == {"code", "message", "details", "requestId"}
    assert error["code"] == code
    assert error["message"]
    assert error["requestId"]
    return error


def test_our_fields_are_camel_case_and_the_users_own_keys_are_left_alone(engineer):
    body = {"userInput": {"snake_key": {"camelKey": 1}}, "nextSteps": [{"maxTokens": 5}]}
    assert engineer.api.post("/api/echo", body).json() == {**body, "stepCount": 1}


def test_an_unknown_field_is_refused_with_the_known_ones(engineer):
    error = error_of(engineer.api.post("/api/echo", {"user_input": 1}), 400, "VALIDATION_ERROR")
    assert error["message"] == "user_input: Unknown field. The fields are: userInput, nextSteps."


def test_a_nested_mistake_is_named_by_its_path(engineer):
    response = engineer.api.post("/api/echo", {"nextSteps": [{"maxTokens": 1}, {"maxTokens": 13}, {}]})
    assert error_of(response, 400, "VALIDATION_ERROR")["details"]["fields"] == {
        "nextSteps.1.maxTokens": ["Unlucky."],
        "nextSteps.2.maxTokens": ["This field is required."],
    }


def nested(levels):
    return b'{"userInput": ' + b"[" * (levels - 1) + b"]" * (levels - 1) + b"}"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"userInput": ', "line 1 column 15"),
        (b'{"userInput": "\xff"}', "not valid JSON"),
        (b'{"userInput": ' + b"1" * 5000 + b"}", "not valid JSON"),
        (b"[]", "Expected a dictionary"),
        (b"null", "No data"),
        (b'{"userInput": "\\u0000"}', "NUL"),
        (b'{"userInput": {"\\ud800": 1}}', "surrogate"),
        (b'{"userInput": NaN}', "not finite"),
        (b'{"userInput": [1e999]}', "not finite"),
        (nested(101), "100 levels"),
        (nested(200_000), "100 levels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_body_that_cannot_be_used_is_refused_with_its_cause(engineer, body, cause):
    assert cause in error_of(send(engineer, body), 400, "VALIDATION_ERROR")["message"]


@pytest.mark.parametrize("body", [nested(100), b'\xef\xbb\xbf{"userInput": 1}\r\n'], ids=["deep", "from Windows"])
def test_a_body_within_the_limits_is_read(engineer, body):
    assert send(engineer, body).status_code == 200


def test_a_route_for_model_output_mends_what_others_refuse(engineer):
    response = send(engineer, b'{"userInput": ["a\\u0000\\ud800", NaN]}', "/api/upload")
    assert response.json()["userInput"] == ["a\ufffd\ufffd", "NaN"]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=50)
@given(st.binary() | st.text('{}[]",:\\u0d8NaIfity1e-').map(str.encode))
def test_no_body_causes_a_server_error(engineer, body):
    assert send(engineer, body).status_code in (200, 400)


def test_a_body_over_the_routes_limit_is_refused(engineer):
    body = {"userInput": "x" * 3 * MEGABYTE}
    error = error_of(engineer.api.post("/api/echo", body), 413, "PAYLOAD_TOO_LARGE")
    assert error["details"] == {"maxBytes": 2 * MEGABYTE}
    assert engineer.api.post("/api/upload", body).status_code == 200


def test_the_declared_length_is_enough_to_refuse_a_body(engineer):
    error_of(send(engineer, b"{}", "/api/upload", CONTENT_LENGTH=str(5 * MEGABYTE)), 413, "PAYLOAD_TOO_LARGE")


def test_a_chunked_body_is_not_taken_for_an_empty_one(engineer):
    error_of(send(engineer, b"", headers={"Transfer-Encoding": "chunked"}), 400, "VALIDATION_ERROR")


def test_a_form_is_not_taken_for_json(engineer):
    response = engineer.api.post("/api/echo", {"userInput": 1}, format="multipart")
    assert "application/json" in error_of(response, 400, "VALIDATION_ERROR")["message"]


@pytest.mark.parametrize("path", ["/api", "/api/", "/api/nothing", "/api/me/", "/api/keys/x", "/api/%00"])
def test_an_unknown_route_answers_in_the_envelope(viewer, path):
    error_of(viewer.api.get(path), 404, "NOT_FOUND")
    error_of(viewer.api.post(path), 404, "NOT_FOUND")


def test_a_wrong_method_is_told_the_right_ones(viewer):
    response = viewer.api.delete("/api/me")
    error_of(response, 405, "METHOD_NOT_ALLOWED")
    assert response["Allow"] == "GET, HEAD"


def test_a_crash_is_logged_under_its_request_id_and_tells_the_caller_nothing_else(engineer, caplog):
    engineer.api.raise_request_exception = False
    response = engineer.api.post("/api/start", headers={"X-Outcome": "crash"})
    assert error_of(response, 500, "INTERNAL_ERROR")["requestId"] in caplog.text
    assert b"a secret" not in response.content


@pytest.mark.parametrize("key", ["", "egbe_unknown", "ключ"])
def test_a_bad_key_is_unauthorized(db, key):
    response = api_client(key).get("/api/me")
    error_of(response, 401, "UNAUTHORIZED")
    assert response["WWW-Authenticate"] == "Bearer"


def test_a_view_that_declares_no_permission_is_closed_even_to_an_admin(admin):
    error_of(admin.api.get("/api/undeclared"), 403, "FORBIDDEN")
    assert admin.browser.get("/orgs/acme/undeclared").status_code == 403


def test_a_list_is_paged_newest_first(viewer, engineer, admin):
    page = viewer.api.get("/api/members?limit=2&offset=1").json()
    assert set(page) == {"data", "total"}
    assert ([member["role"] for member in page["data"]], page["total"]) == (["engineer", "viewer"], 3)
    assert viewer.api.get(f"/api/members?offset={10**30}&limit={10**30}").json() == {"data": [], "total": 3}


@pytest.mark.parametrize("query", ["limit=0", "limit=ten", "offset=-1", "actor=%00", "since=yesterday"])
def test_a_query_that_makes_no_sense_is_refused(viewer, query):
    error_of(viewer.api.get(f"/api/audit-log?{query}"), 400, "VALIDATION_ERROR")


def test_an_id_too_large_for_the_database_is_not_found(admin):
    error_of(admin.api.delete(f"/api/members/{10**30}"), 404, "NOT_FOUND")
