"""The JSON Schema of scene files, generated from the models that check them."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from ecs_swarm.scene.plugins import BUILT_IN
from ecs_swarm.scene.scene import Scene
from ecs_swarm.simulation.system import System


class _Untitled(GenerateJsonSchema):
    """Titles would only repeat the keys, and keys keep their declared order."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value


def scene_schema(systems: Mapping[str, type[System]] = BUILT_IN) -> dict[str, Any]:
    """The schema with these systems' fields. Any other system type is let through, as a plugin."""
    models: list[Any] = [Scene, *dict.fromkeys(systems.values())]
    references, document = models_json_schema(
        [(model, "validation") for model in models], schema_generator=_Untitled
    )
    definitions = document["$defs"]

    def key(model: Any) -> str:
        return str(references[model, "validation"]["$ref"]).rpartition("/")[2]

    rules = []
    for name, system in systems.items():
        definition = definitions[key(system)]
        own_type = {"type": {"type": "string", "description": "The system's class name."}}
        definition["properties"] = own_type | definition["properties"]
        is_named = {"properties": {"type": {"const": name}}, "required": ["type"]}
        rules.append({"if": is_named, "then": references[system, "validation"]})
    root = definitions.pop(key(Scene))
    any_name = [{"enum": list(systems)}, {"type": "string"}]
    root["properties"]["systems"]["items"] = {
        "type": "object",
        "required": ["type"],
        "properties": {"type": {"description": "The system's class name.", "anyOf": any_name}},
        "allOf": rules,
    }
    return {"$schema": _Untitled.schema_dialect, **root, "$defs": definitions}
