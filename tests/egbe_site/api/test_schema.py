import re

from django.core.management import call_command


def test_the_openapi_file_is_valid_and_leaves_nothing_to_guess(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "openapi.yaml")


def test_every_operation_says_what_it_does_and_how_it_fails(client):
    schema = client.get("/api/schema").json()
    operations = [operation for methods in schema["paths"].values() for operation in methods.values()]
    assert operations
    for operation in operations:
        assert not operation["description"].startswith("Roles:"), operation["operationId"]
        refusal = operation["responses"]["4XX"]["content"]["application/json"]["schema"]
        assert refusal == {"$ref": "#/components/schemas/ErrorEnvelope"}


def test_every_field_is_camel_case(client):
    components = client.get("/api/schema").json()["components"]["schemas"]
    fields = {field for component in components.values() for field in component.get("properties", {})}
    assert "requestId" in fields
    assert not [field for field in fields if "_" in field]


def test_the_reference_page_loads_only_files_that_this_server_has(client):
    response = client.get("/api/docs")
    assert "default-src 'self'" in response["Content-Security-Policy"]
    assert "<script>" not in response.text
    sources = re.findall(r'(?:src|href)="([^"]+)"', response.text)
    assert sources
    for source in sources:
        assert source.startswith("/")
        assert client.head(source).status_code == 200
