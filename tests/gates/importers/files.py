"""Small result files in the shapes that the tools write."""

import io
import json
import sys

import pytest

from egbe_site.formats.problems import InvalidInput
from gates.importers import read_results

if sys.version_info >= (3, 14):
    import zipfile
else:
    from backports.zstd import zipfile


def read(content, **options):
    if not isinstance(content, bytes):
        content = (content if isinstance(content, str) else json.dumps(content, indent=1)).encode()
    return read_results("out", io.BytesIO(content), **options)


def statuses(content, **options):
    rows = read(content, **options).rows
    assert len({row.id for row in rows}) == len(rows)
    return {row.id: row.status for row in rows}


def refusal(content, **options):
    with pytest.raises(InvalidInput) as caught:
        read(content, **options)
    return str(caught.value)


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def plain(*pairs):
    return lines({"id": name, "status": status} for name, status in pairs)


def promptfoo_row(city, failure_reason=0, *, provider="small", prompt="terse", **fields):
    return {
        "success": not failure_reason,
        "failureReason": failure_reason,
        "error": "Expected a country" if failure_reason else None,
        "testCase": {"description": "locates", "vars": {"city": city}},
        "provider": {"id": provider, "label": ""},
        "prompt": {"raw": f"Where is {city}?", "label": prompt},
        "response": {"output": "Far away"},
        **fields,
    }


def promptfoo_log(*rows, **stats):
    return {"evalId": "eval-1", "results": {"version": 3, "results": rows, "stats": stats}, "config": {}}


def sample(name, epoch=1, error=None, **scores):
    scored = {scorer: {"value": value} for scorer, value in scores.items()}
    return {"id": name, "epoch": epoch, "input": "Why?", "scores": scored, "error": error and {"message": error}}


def inspect_log(*samples, scorers=(), **header):
    spec = {"task": "quiz", "scorers": [{"name": name} for name in scorers]}
    return {"version": 2, "status": "success", "eval": spec, "plan": {}, **header, "samples": samples}


def inspect_archive(log, header="header.json", method=zipfile.ZIP_ZSTANDARD):
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in log["samples"]}
    members[header] = {key: value for key, value in log.items() if key != "samples"}
    return archive({name: json.dumps(value) for name, value in members.items()}, method)


def archive(members, method=zipfile.ZIP_ZSTANDARD):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", method) as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return packed.getvalue()
