"""Compare today's interfaces with a release's. Each function yields the ways in which a program would break.

For a request, today's schema must accept all that the release's did. For a response, it must still have
every field, type and enum value of the release's, and no new null. It may add fields, enum values and members
of a union, since clients are told to tolerate those.
"""

import math

import jsonschema_rs

# Lists and maps that a release's schema left unbounded, by field name: the least bound that may be put on
# each, and why that bound refuses nothing that the release could use.
BY_FEATURE = (2000, "Its keys had to be features, of which a model has at most 2,000.")
ALLOWED_BOUNDS = {
    **dict.fromkeys(
        ("input", "counterfactual", "start", "fill", "constraints", "terms", "when", "then", "linear"),
        BY_FEATURE,
    ),
    "ratio": (2, "It had to be a numerator and a denominator."),
    "product": (2000, "It names features, so it could be longer than 2,000 only by repeating them."),
    "values": (1000, "It names levels, so it could be longer than 1,000 only by repeating them."),
}
# The least bound on a text that had none: a level or a feature's name. No cell of a CSV file was longer.
ALLOWED_LENGTH = 131_072
ANNOTATIONS = {"title", "description", "examples", "example", "default", "deprecated", "discriminator"}
SIZES = ("Length", "Items", "Properties")
NUMBER_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
UNDERSTOOD = {"type", "items", "properties", "required", "additionalProperties", *NUMBER_BOUNDS}
UNDERSTOOD |= {f"{end}{size}" for end in ("min", "max") for size in SIZES}
JSON_TYPES = ("null", "boolean", "number", "string", "array", "object")


def api_breaks(old, new):
    """Compare two OpenAPI documents."""
    schemas = Schemas(old, new)
    for path, operations in old["paths"].items():
        for method, operation in operations.items():
            where = f"{method.upper()} {path}"
            if (today := new["paths"].get(path, {}).get(method)) is None:
                yield f"{where}: the route is lost"
                continue
            yield from _access_breaks(operation, today, where)
            yield from _request_breaks(schemas, operation, today, where)
            yield from _response_breaks(schemas, operation, today, where)


def _access_breaks(old, new, where):
    if old["operationId"] != new["operationId"]:
        yield f"{where}: the operationId, which names a generated client's function, changed"
    if any(scheme not in new.get("security", [scheme]) for scheme in old.get("security", [{}])):
        yield f"{where}: it needs another key"
    if old.get("x-scope") == "explain" and new.get("x-scope", "explain") != "explain":
        yield f"{where}: it needs a wider scope"


def _parameters(operation):
    """An operation's parameters as the schema of one object."""
    named = {f"{each['name']} in {each['in']}": each for each in operation.get("parameters", ())}
    return {
        "type": "object",
        "properties": {name: each["schema"] for name, each in named.items()},
        "required": [name for name, each in named.items() if each.get("required")],
        "additionalProperties": False,
    }


def _request_breaks(schemas, old, new, where):
    yield from schemas.refusals(_parameters(old), _parameters(new), f"{where} parameters")
    old_body, new_body = old.get("requestBody", {}), new.get("requestBody", {})
    if new_body.get("required") and not old_body.get("required"):
        yield f"{where}: a body is now required"
    yield from _content_breaks(schemas.refusals, old_body, new_body, f"{where} body")


def _response_breaks(schemas, old, new, where):
    for status, response in old["responses"].items():
        if (today := new["responses"].get(status)) is None:
            yield f"{where}: the status {status} is lost"
            continue
        for header in response.get("headers", {}).keys() - today.get("headers", {}).keys():
            yield f"{where} {status}: the header {header} is lost"
        yield from _content_breaks(schemas.losses, response, today, f"{where} {status}")


def _content_breaks(compare, old, new, where):
    for media_type, content in old.get("content", {}).items():
        if media_type in new.get("content", {}):
            yield from compare(content["schema"], new["content"][media_type]["schema"], where)
        else:
            yield f"{where}: {media_type} is lost"


class Schemas:
    """Compares JSON schemas, whose references point into the `old` and the `new` document."""

    def __init__(self, old, new):
        self._old, self._new = old, new

    def refusals(self, old, new, where):
        """What `old` accepts and `new` does not."""
        if _default_changed(_keywords(old), _keywords(new)):
            yield f"{where}: the default changed"
        candidates = _members(new, self._new)
        for member in _members(old, self._old):
            if "enum" in member:
                for value in member["enum"]:
                    if not any(_admits(each, value) for each in candidates):
                        yield f"{where}: {value!r} is refused"
                continue
            kinds = ("integer", "number") if member["type"] == "integer" else (member["type"],)
            attempts = [self._narrowings(member, each, where) for each in candidates if each["type"] in kinds]
            yield from _best(attempts, f"{where}: the type {member['type']} is refused")

    def _narrowings(self, old, new, where):
        if old == new and "$ref" not in str(old):
            return
        # A keyword that this comparison does not know, such as `pattern`, may be dropped but not changed.
        for keyword in new.keys() - UNDERSTOOD - ANNOTATIONS:
            # The format int64 only tells a generator which type holds the integer's own bounds.
            if new[keyword] != old.get(keyword) and (keyword, new[keyword]) != ("format", "int64"):
                yield f"{where}: {keyword} is new or changed"
        for sign, end in ((1, "minimum"), (-1, "maximum")):
            if _bound(new, end, sign) > _bound(old, end, sign):
                yield f"{where}: the {end} is narrower"
        allowed, _ = ALLOWED_BOUNDS.get(where.rpartition(".")[2], (math.inf, None))
        for size in SIZES:
            if new.get(f"min{size}", 0) > old.get(f"min{size}", 0):
                yield f"{where}: min{size} is narrower"
            if new.get(f"max{size}", math.inf) < old.get(
                f"max{size}", ALLOWED_LENGTH if size == "Length" else allowed
            ):
                yield f"{where}: max{size} is narrower"
        if old["type"] == "array":
            yield from self.refusals(old.get("items", True), new.get("items", True), f"{where}.*")
        if old["type"] == "object":
            yield from self._field_refusals(old, new, where)

    def _field_refusals(self, old, new, where):
        old_fields, new_fields = old.get("properties", {}), new.get("properties", {})
        old_others, new_others = old.get("additionalProperties", True), new.get("additionalProperties", True)
        for name in set(new.get("required", ())) - set(old.get("required", ())):
            yield f"{where}.{name}: it is now required"
        for name in old_fields.keys() - new_fields.keys():
            yield f"{where}.{name}: it is lost"
        for name, field in new_fields.items():
            yield from self.refusals(old_fields.get(name, old_others), field, f"{where}.{name}")
        yield from self.refusals(old_others, new_others, f"{where}.*")

    def losses(self, old, new, where):
        """What a reader of `old` relies on and `new` does not give."""
        members, candidates = _members(old, self._old), _members(new, self._new)
        was_nullable, is_nullable = (any(m["type"] == "null" for m in side) for side in (members, candidates))
        if is_nullable and not was_nullable:
            yield f"{where}: it may now be null"
        if len({member["type"] for member in members}) == len(JSON_TYPES):
            return
        for member in members:
            for value in member.get("enum", ()):
                if not any(_admits(each, value) for each in candidates):
                    yield f"{where}: {value!r} is lost"
            if member["type"] != "null":
                alike = [each for each in candidates if each["type"] == member["type"]]
                attempts = [self._part_losses(member, each, where) for each in alike]
                yield from _best(attempts, f"{where}: the type {member['type']} is lost")

    def _part_losses(self, old, new, where):
        if "format" in old and old["format"] != new.get("format"):
            yield f"{where}: the format changed"
        for name, field in old.get("properties", {}).items():
            if name not in new.get("properties", {}):
                yield f"{where}.{name}: it is lost"
                continue
            if name in old.get("required", ()) and name not in new.get("required", ()):
                yield f"{where}.{name}: it may now be absent"
            yield from self.losses(field, new["properties"][name], f"{where}.{name}")
        for keyword in ("items", "additionalProperties"):
            if isinstance(old.get(keyword), dict):
                yield from self.losses(old[keyword], new.get(keyword, True), f"{where}.*")


def _keywords(schema):
    return schema if isinstance(schema, dict) else {}


def _members(schema, document):
    """A schema as the members of a union, each with one `type` and with its reference resolved."""
    if schema is False:
        return []
    schema = dict(_keywords(schema))
    if reference := schema.pop("$ref", None):
        return _members(document["components"]["schemas"][reference.rpartition("/")[2]] | schema, document)
    if union := schema.pop("anyOf", None) or schema.pop("oneOf", None):
        return [member for each in union for member in _members(each | schema, document)]
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    kinds = schema.get("type", JSON_TYPES)
    return [schema | {"type": kind} for kind in ([kinds] if isinstance(kinds, str) else kinds)]


def _admits(member, value):
    return member["type"] not in ("array", "object") and jsonschema_rs.is_valid(member, value)


def _best(attempts, otherwise):
    """One member of a union is enough, so report the faults of the one that has fewest."""
    return min(map(list, attempts), key=len, default=[otherwise])


def _bound(schema, end, sign):
    """A bound on a number, in a form that is greater the narrower the bound is."""
    keywords = ((end, False), (f"exclusive{end.title()}", True))
    return max(((sign * schema[name], strict) for name, strict in keywords if name in schema), default=())


def _default_changed(old, new):
    """A null default means that the value is found later, which no schema shows."""
    return None not in (old.get("default"), new.get("default")) and old["default"] != new["default"]


def parameter_breaks(old, new, where):
    """Compare the parameters of a command, as `interface` describes them."""
    matched = []
    for parameter in old:
        position, names = parameter["position"], set(parameter["names"])
        fitting = (
            each for each in new if names <= set(each["names"]) and position in (None, each["position"])
        )
        label = f"{where} {parameter['names'][0] if names else position}"
        if (today := next(fitting, None)) is None:
            yield f"{label}: it is lost, renamed or moved"
            continue
        matched.append(today)
        if today["required"] and not parameter["required"]:
            yield f"{label}: it is now required"
        if _default_changed(parameter, today):
            yield f"{label}: the default changed"
        if today.get("flag") != parameter.get("flag") or (parameter.get("repeats") and not today["repeats"]):
            yield f"{label}: it takes another number of values"
        # On a command line every value is text, so an option that takes any text refuses nothing.
        if today.get("schema") != {"type": "string"}:
            yield from Schemas({}, {}).refusals(parameter.get("schema"), today.get("schema"), label)
    for parameter in new:
        if parameter["required"] and parameter not in matched:
            yield f"{where}: a new parameter is required"
