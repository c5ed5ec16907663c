"""The API's OpenAPI description, made from the operations themselves."""

from typing import Any

import msgspec

from steelyard.core.release import VERSION
from steelyard.operations import Operation
from steelyard.server.calls import Digest, result_type

_PROBLEMS = {
    "400": "The request cannot be used",
    "401": "No valid token",
    "403": "Too low a role",
    "413": "Too large",
    "422": "The work failed",
    "429": "Too many requests. `Retry-After` says how long to wait",
    "503": "The database or the storage is away",
}
_PROBLEM = {"type": "object", "properties": {"error": {"type": "string"}}, "required": ["error"]}
_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def operations() -> list[type[Operation]]:
    return Operation.__subclasses__()


def description() -> dict[str, Any]:
    kinds = operations()
    schemas, components = msgspec.json.schema_components(
        [*kinds, *map(result_type, kinds)], ref_template="#/components/schemas/{name}"
    )
    schemas, components = _without_tuples([schemas, components])
    paths: dict[str, dict[str, Any]] = {"/health": {"get": _health()}, **_artifacts()}
    for kind, request, result in zip(kinds, schemas, schemas[len(kinds) :], strict=False):
        method, path = kind.route.split()
        fields = components[request["$ref"].rpartition("/")[2]]
        parameters = [
            {
                "name": name,
                "in": "query",
                "required": name in fields["required"],
                "schema": _not_null(schema),
            }
            for name, schema in fields["properties"].items()
        ]
        body = {"requestBody": {"required": True, "content": _json(request)}}
        given = {"parameters": parameters} if method == "GET" else body
        described = _operation(kind.__name__, kind.__doc__ or "", kind.role, _json(result)) | given
        paths.setdefault(path, {})[method.lower()] = described
    return {
        "openapi": "3.1.0",
        "info": {"title": "Steelyard", "version": VERSION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _without_tuples(schema: Any) -> Any:
    """Many of OpenAPI's tools cannot read `prefixItems`."""
    if isinstance(schema, list | tuple):
        return list(map(_without_tuples, schema))
    if not isinstance(schema, dict):
        return schema
    plain = {name: _without_tuples(part) for name, part in schema.items()}
    if parts := plain.pop("prefixItems", None):
        plain["items"] = {"anyOf": parts}
    return plain


def _json(schema: Any) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}


def _not_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A query leaves out what has no value."""
    return dict(schema["anyOf"][0]) if "anyOf" in schema else schema


def _operation(
    name: str, summary: str, role: str | None, content: dict[str, Any]
) -> dict[str, Any]:
    problems = {
        status: {"description": text, "content": _json(_PROBLEM)}
        for status, text in _PROBLEMS.items()
    }
    return {
        "operationId": name,
        "summary": summary,
        "x-role": role or "any",
        "responses": {"200": {"description": "Done", "content": content}, **problems},
    }


def _health() -> dict[str, Any]:
    summary = "Whether the server and its database answer."
    return _operation("CheckHealth", summary, "none", _json({"type": "object"})) | {"security": []}


def _artifacts() -> dict[str, dict[str, Any]]:
    digest = {
        "name": "digest",
        "in": "path",
        "required": True,
        "schema": msgspec.json.schema(Digest),
    }

    def fetching(name: str, summary: str) -> dict[str, Any]:
        return {"parameters": [digest], "get": _operation(name, summary, "read", _BYTES)}

    sending = _operation(
        "PutArtifact",
        "Send an artifact, named by its SHA-256.",
        "publish",
        _json({"type": "string"}),
    )
    return {
        "/api/artifacts/{digest}": fetching("GetArtifact", "A published dataset, file or source.")
        | {"put": sending | {"requestBody": {"content": _BYTES}}},
        "/api/outputs/{digest}": fetching("GetOutput", "An artifact that a trial made."),
    }
