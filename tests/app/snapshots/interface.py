"""Describe, as JSON data, the public interfaces that the OpenAPI document does not cover."""

import typer.main

import core
from app.cli import create_cli
from app.config import Config


def describe():
    return {
        "commands": dict(_commands("trex", typer.main.get_command(create_cli()))),
        "variables": _variables(),
        "names": sorted(core.__all__),
    }


def _plain(default):
    return default if isinstance(default, str | int | float) else None


def _commands(name, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    yield name, [_parameter(each, arguments) for each in command.params]
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", subcommand)


def _parameter(parameter, arguments):
    is_argument, kind = parameter in arguments, parameter.type
    variables = [parameter.envvar] if parameter.envvar else []
    limits = {"minimum": getattr(kind, "min", None), "maximum": getattr(kind, "max", None)}
    limits["enum"] = list(map(str, getattr(kind, "choices", ()))) or None
    json_type = {"int": "integer", "flo": "number"}.get(kind.name[:3], "string")
    return {
        "names": variables if is_argument else [*parameter.opts, *parameter.secondary_opts, *variables],
        "position": arguments.index(parameter) if is_argument else None,
        "required": parameter.required,
        "default": _plain(parameter.default),
        "flag": getattr(parameter, "is_flag", False),
        "repeats": parameter.multiple or parameter.nargs == -1,
        "schema": {"type": json_type} | {name: limit for name, limit in limits.items() if limit is not None},
    }


def _variables():
    prefix, schema = Config.model_config["env_prefix"], Config.model_json_schema()
    return {
        "type": "object",
        "properties": {f"{prefix}{name}".upper(): field for name, field in schema["properties"].items()},
        "required": [f"{prefix}{name}".upper() for name in schema.get("required", ())],
        "additionalProperties": False,
    }
