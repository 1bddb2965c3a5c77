#!/usr/bin/env python3
"""A trueup plugin that manages one option of an INI file, and leaves every other byte alone."""
import json
import os
import re
import sys
import tempfile


def field(description, **more):
    return {"type": "string", "description": description, **more}


IDENTITY = {"x-identity": True}
SCHEMA = {
    "description": "One option of an INI file. Comments, order and the other options stay.",
    "type": "object",
    "additionalProperties": False,
    "required": ["path", "section", "key"],
    "properties": {
        "path": field("The file. A missing one is made, with mode 0600.", format="path", **IDENTITY),
        "section": field("The section.", pattern=r"^[^\]\r\n]+$", **IDENTITY),
        "key": field("The option's name.", pattern=r"^[\w.-]+$", **IDENTITY),
        "value": field("Its value, on one line.", pattern=r"^(\S([^\r\n]*\S)?)?$"),
        "state": field("Whether it should be there.", enum=["present", "absent"], default="present", **IDENTITY),
    },
    "x-example": "port:\n  ini.option: {path: app.ini, section: server, key: port, value: 8080}\n",
}


def read(path):
    try:
        with open(path, newline="", encoding="utf-8", errors="surrogateescape") as f:
            return f.readlines()
    except FileNotFoundError:
        return []


def options(lines):
    """Yields line number, section, key and value. A section's heading has no key."""
    section = None
    for number, line in enumerate(lines):
        if m := re.match(r"\ufeff?\s*\[(.+?)\]", line):
            section = m[1]
            yield number, section, None, None
        elif section and (m := re.match(r"\s*([\w.-]+)\s*=(.*)", line)):
            yield number, section, m[1], m[2].strip()


def find(lines, spec):
    found = [o for o in options(lines) if o[1:3] == (spec["section"], spec["key"])]
    if len(found) > 1:
        raise ValueError(f"{spec['path']} sets {spec['key']} on lines {found[0][0] + 1} and {found[1][0] + 1}")
    return found[0] if found else None


def name(spec):
    return f"ini:[{spec['section']}] {spec['key']} in {spec['path']}"


def check(resource, _request, _step):
    spec = resource["spec"]
    absent = spec.get("state") == "absent"
    problems = []
    if not absent and "value" not in spec and "value" not in resource.get("unknown", []):
        problems.append({"field": "key", "message": '"value" is required'})
    return {"object": name(spec), "absent": absent, "prefers": ["path:" + spec["path"]], "problems": problems}


def plan(resource, request, _step):
    spec = resource["spec"]
    found = find(read(spec["path"]), spec)
    old = found and found[3]
    new = None if spec.get("state") == "absent" else spec.get("value", "(known after apply)")
    if old == new:
        return {"action": "none"}
    folder = os.path.dirname(spec["path"])
    pending = {effect["key"] for effect in request["env"]["pending"] if not effect.get("gone")}
    if not os.path.isdir(folder) and "path:" + folder not in pending:
        return {"error": {"field": "path", "missing": "path:" + folder, "message": f"the directory {folder} does not exist"}}
    private = os.path.exists(spec["path"]) and not os.stat(spec["path"]).st_mode & 0o004
    return {
        "action": "create" if old is None else "delete" if new is None else "update",
        "changes": [{"path": "value", "from": old, "to": new, "private_from": private}],
        "steps": {"value": new},
    }


def apply(resource, _request, step):
    spec = resource["spec"]
    path = os.path.realpath(spec["path"])
    lines = read(path)
    ending = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    new = [] if step["value"] is None else [f"{spec['key']} = {step['value']}{ending}"]
    if found := find(lines, spec):
        lines[found[0] : found[0] + 1] = new
    else:
        if lines and not lines[-1].endswith("\n"):
            lines[-1] += ending
        inside = [o[0] for o in options(lines) if o[1] == spec["section"]]
        at = inside[-1] + 1 if inside else len(lines)
        lines[at:at] = new if inside else [f"[{spec['section']}]{ending}"] + new
    with tempfile.NamedTemporaryFile("w", dir=os.path.dirname(path), prefix=".", newline="", encoding="utf-8", errors="surrogateescape", delete=False) as f:
        f.writelines(lines)
        if os.path.exists(path):
            old = os.stat(path)
            os.fchown(f.fileno(), old.st_uid, old.st_gid)
            os.fchmod(f.fileno(), old.st_mode & 0o7777)
        f.flush()
        os.fsync(f.fileno())
    os.replace(f.name, path)
    return {}


def export(paths):
    for path in map(os.path.abspath, paths):
        private = [] if os.stat(path).st_mode & 0o004 else ["value"]
        for _, section, key, value in options(read(path)):
            if key:
                spec = {"path": path, "section": section, "key": key, "value": value}
                yield {"id": f"{section}.{key}", "object": name(spec), "spec": spec, "private": private, "whole": True}


def each(method, request):
    steps = request.get("steps") or [None] * len(request["resources"])
    for resource, step in zip(request["resources"], steps):
        try:
            yield method(resource, request, step)
        except (OSError, ValueError) as error:
            yield {"error": {"message": str(error)}}


def answer(request):
    if request["method"] == "describe":
        return {"result": {"kinds": {"option": {"schema": SCHEMA, "prune": "delete"}}}}
    if request["method"] != "export":
        return {"result": list(each({"check": check, "plan": plan, "apply": apply}[request["method"]], request))}
    if not request["export"]["names"]:
        return {"error": "no names"}
    try:
        return {"result": list(export(request["export"]["names"]))}
    except OSError as error:
        return {"error": str(error)}


for line in sys.stdin.buffer:
    print(json.dumps({"protocol": 1, **answer(json.loads(line))}), flush=True)
