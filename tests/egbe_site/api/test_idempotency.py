from functools import partial

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from egbe_site.organizations.models import Project
from tests.support.members import api_client
from tests.support.threads import at_once

pytestmark = pytest.mark.urls("tests.egbe_site.api.routes")


def start(client, body=None, *, key="once", outcome="", **options):
    return client.post("/api/start", body, headers={"Idempotency-Key": key, "X-Outcome": outcome}, **options)


def test_the_same_key_and_request_give_the_first_answer_again(engineer):
    first, second = start(engineer.api, {"a": 1, "b": 2}), start(engineer.api, {"b": 2, "a": 1})
    assert (second.status_code, second.content) == (202, first.content)
    assert second["Idempotent-Replayed"] == "true"
    assert Project.objects.count() == 1


def test_the_same_key_with_another_request_is_a_conflict(engineer):
    start(engineer.api, {"a": 1})
    assert start(engineer.api, {"a": 2}).json()["error"]["code"] == "CONFLICT"
    assert Project.objects.count() == 1


def test_an_upload_is_told_apart_by_its_content(engineer):
    def upload(content):
        return start(engineer.api, {"file": SimpleUploadedFile("results.xml", content)}, format="multipart")

    assert upload(b"one").json() == upload(b"one").json() == {"id": Project.objects.get().pk, "bytes": 3}
    assert upload(b"two").status_code == 409


def test_without_a_key_every_request_does_its_work(engineer):
    assert engineer.api.post("/api/start").json() != engineer.api.post("/api/start").json()


def test_organizations_do_not_share_keys(engineer, outsider):
    assert start(engineer.api).json() != start(outsider.api).json()


def test_a_replay_needs_the_permission_too(engineer, viewer):
    start(engineer.api)
    assert start(viewer.api).status_code == 403


@pytest.mark.parametrize("outcome", ["refusal", "returned refusal", "crash"])
def test_a_failure_keeps_neither_its_work_nor_the_key(engineer, outcome):
    engineer.api.raise_request_exception = False
    assert start(engineer.api, outcome=outcome).status_code >= 400
    assert not Project.objects.exists()
    assert start(engineer.api).status_code == 202


@pytest.mark.parametrize("key", ["", "k" * 256, "a\0b"])
def test_an_unusable_key_is_refused(engineer, key):
    assert start(engineer.api, key=key).status_code == 400


@pytest.mark.django_db(transaction=True)
def test_twins_at_the_same_moment_do_the_work_once_and_all_hear_the_answer(engineer):
    responses = at_once(*[partial(start, api_client(engineer.key)) for _ in range(6)])
    assert {(response.status_code, response.json()["id"]) for response in responses} == {
        (202, Project.objects.get().pk)
    }
