#!/usr/bin/python3
"""Holds a daemon's replies against docs/openapi.yaml. API is its origin, and TOKEN an admin's.

  routes                        the description has exactly the daemon's routes, with their roles
  roles CLUSTER VIEWER OPERATOR every route, with no token and with that of each role
  walk CLUSTER [REGEX]          every operation with its example, a change only as a dry run;
                                a GET whose path matches must succeed
  call METHOD PATH [BODY]       one request, which must succeed; prints the reply

A reply may have no field that the description lacks. Each is appended to the file REPLIES, if
that is set.
"""
import functools
import http.client
import json
import os
import pathlib
import re
import sys
import urllib.parse

import jsonschema
import yaml

SOURCE = pathlib.Path(__file__).resolve().parents[3] / "docs" / "openapi.yaml"
DESCRIPTION = yaml.load(SOURCE.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
OPERATIONS = {
    (method.upper(), path): operation
    for path, item in DESCRIPTION["paths"].items()
    for method, operation in item.items()
    if method in ("get", "post")
}
ROLES = ["viewer", "operator", "admin"]
SIGN_IN = ("POST", "/session")
problems = []


def expand(node):
    """Follows references, and closes each object that does not say otherwise."""
    if isinstance(node, list):
        return [expand(item) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        return expand(DESCRIPTION["components"][kind][name])
    copy = {key: expand(value) for key, value in node.items()}
    return {"additionalProperties": False, **copy} if "properties" in node else copy


@functools.lru_cache(maxsize=None)
def operation_at(key):
    return expand(OPERATIONS[key])


def hold(value, schema, what):
    for error in jsonschema.Draft202012Validator(schema).iter_errors(value):
        for cause in error.context or [error]:
            place = "/".join(map(str, cause.absolute_path))
            problems.append(f"{what}: at /{place}: {cause.message[:200]}")


def send(method, target, body, token):
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["API"]).netloc, timeout=300)
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    connection.request(method, "/api/v1" + target, None if body is None else json.dumps(body), headers)
    reply = connection.getresponse()
    kind = reply.headers.get_content_type()
    value = json.load(reply) if kind == "application/json" else reply.readline().decode()
    connection.close()
    return reply.status, kind, value


def exchange(key, target, body, token):
    """Sends a request, and holds both it and the reply against the operation."""
    operation, what = operation_at(key), " ".join(key)
    status, kind, value = send(key[0], target, body, token)
    content = operation["responses"].get(str(status), operation["responses"]["default"])["content"]
    if body is not None:
        hold(body, operation["requestBody"]["content"]["application/json"]["schema"], f"the request to {what}")
    if kind in content:
        hold(value, content[kind]["schema"], f"{what} ({status})")
    else:
        problems.append(f"{what} ({status}) gave {kind}")
    with open(os.environ.get("REPLIES", os.devnull), "a") as replies:
        print(json.dumps([what, status, value]), file=replies)
    return status, value


def example(key, cluster, dry_run):
    """The target and the body. The examples speak of a cluster "prod"."""
    asking = {part: operation_at(key).get(part, []) for part in ("parameters", "requestBody")}
    operation = json.loads(json.dumps(asking).replace("prod-", f"{cluster}-"))
    query = {p["name"]: p["example"] for p in operation["parameters"] if p.get("required")}
    target = key[1].format(cluster=cluster, name="nobody") + "?" + urllib.parse.urlencode(query)
    if key[0] == "GET":
        return target, None
    content = operation["requestBody"]["content"]["application/json"]
    asks = dry_run and "dry_run" in content["schema"]["properties"]
    return target, {**content["example"], **({"dry_run": True} if asks else {})}


def routes():
    _, table = exchange(("GET", "/routes"), "/routes", None, os.environ["TOKEN"])
    served = {(route["method"], route["path"], route["role"]) for route in table}
    described = {(method, re.sub(r"{\w+}", "*", path), operation["x-role"])
                 for (method, path), operation in OPERATIONS.items()}
    problems.extend(f"not described so: {' '.join(route)}" for route in served - described)
    problems.extend(f"not served so: {' '.join(route)}" for route in described - served)


def roles(cluster, viewer, operator):
    """Whoever is to be refused asks in earnest."""
    for key, operation in OPERATIONS.items():
        least = ROLES.index(operation["x-role"])
        for rank, token in [(-1, None), (-1, "pitcrew_0"), *enumerate([viewer, operator, os.environ["TOKEN"]])]:
            status, value = exchange(key, *example(key, cluster, rank >= least), token)
            refusal = 401 if rank < 0 or key == SIGN_IN else 403 if rank < least else None
            if (status if status in (401, 403) else None) != refusal or "needs the role" in str(value) and status == 502:
                problems.append(f"{' '.join(key)} gave {status} to {ROLES[rank] if rank >= 0 else 'no token'}")


def walk(cluster, *must_succeed):
    for key in OPERATIONS:
        status, value = exchange(key, *example(key, cluster, True), os.environ["TOKEN"])
        if status != 200 and key[0] == "GET" and any(re.search(word, key[1]) for word in must_succeed):
            problems.append(f"GET {key[1]} gave {status}: {value}")


def call(method, target, body=None):
    shape = re.sub(r"^/tokens/[^/]+", "/tokens/{name}", re.sub(r"^/clusters/[^/]+", "/clusters/{cluster}", target.split("?")[0]))
    status, value = exchange((method, shape), target, json.loads(body or "{}") if method == "POST" else None, os.environ["TOKEN"])
    print(json.dumps(value))
    if status != 200:
        problems.append(f"{method} {target} gave {status}: {value}")


if __name__ == "__main__":
    {command.__name__: command for command in (routes, roles, walk, call)}[sys.argv[1]](*sys.argv[2:])
    sys.exit("\n".join(sorted(set(problems))) or None)
