"""OTLP's two encodings over HTTP. An answer is always in the encoding of its request."""

import base64
import gzip
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError, Message
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from egbe_site.api.parsers import ModelOutputParser
from egbe_site.errors import Invalid, PayloadTooLarge
from egbe_site.formats.limits import MAX_UPLOAD_BYTES, MEGABYTE


class UnsupportedMediaType(Invalid):
    status = 415


@dataclass(frozen=True)
class Encoding:
    content_type: str
    read: Callable[[bytes], ExportTraceServiceRequest]
    write: Callable[[Message], bytes]
    hex_id: Callable[[bytes], str]


def _read_protobuf(body: bytes) -> ExportTraceServiceRequest:
    try:
        return ExportTraceServiceRequest.FromString(body)
    except DecodeError:
        raise Invalid("The body is not an ExportTraceServiceRequest in protobuf.") from None


def _read_json(body: bytes) -> ExportTraceServiceRequest:
    document: Any = ModelOutputParser().parse(io.BytesIO(body))
    if not isinstance(document, dict):
        raise Invalid("The body is not a JSON object with resourceSpans.")
    try:
        return json_format.ParseDict(document, ExportTraceServiceRequest(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise Invalid(f"The body is not an ExportTraceServiceRequest in JSON: {str(error)[:500]}") from None


PROTOBUF = Encoding("application/x-protobuf", _read_protobuf, lambda message: message.SerializeToString(), bytes.hex)
JSON = Encoding(
    "application/json",
    _read_json,
    lambda message: json_format.MessageToJson(message, indent=None).encode(),
    # OTLP writes ids in hex, which protobuf has read as base64. Encoding them again gives the hex back.
    lambda misread: base64.b64encode(misread).decode().lower(),
)
ENCODINGS = {encoding.content_type: encoding for encoding in (PROTOBUF, JSON)}


def read_body(stream: IO[bytes], content_encoding: str) -> bytes:
    """Neither the body nor what it unpacks to is read past the limit."""
    if content_encoding not in ("", "identity", "gzip"):
        raise UnsupportedMediaType("Send the body as it is, or with Content-Encoding: gzip.")
    try:
        body = _within_limit(stream)
        return _within_limit(gzip.GzipFile(fileobj=io.BytesIO(body))) if content_encoding == "gzip" else body
    except (OSError, EOFError, zlib.error):
        raise Invalid("The body is cut short, or is not the gzip that its Content-Encoding says.") from None


def require_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        raise PayloadTooLarge(f"An export may be {MAX_UPLOAD_BYTES // MEGABYTE} MB, unpacked. Send smaller batches.")


def _within_limit(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    body = io.BytesIO()
    while chunk := stream.read(MEGABYTE):
        body.write(chunk)
        require_size(body.tell())
    return body.getvalue()
