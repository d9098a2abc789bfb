import json

import jsonschema
import msgspec
import pytest

from stream_hawkes.formats.encode import encode_native
from stream_hawkes.messages.base import reject
from stream_hawkes.models.simulate import firehose
from stream_hawkes.runtime.local import LocalEngine
from stream_hawkes.settings import Settings
from tools.asyncapi import asyncapi_document
from tools.generate_docs import DOCS, GENERATED


@pytest.mark.parametrize("name", GENERATED)
def test_generated_page_is_current(name):
    is_current = (DOCS / name).read_text("utf-8") == GENERATED[name]()
    assert is_current, "Run `python -m tools.generate_docs`."


def validator(*roles):
    document = json.loads(asyncapi_document())
    messages = [each for role in roles for each in document["channels"][role]["messages"].values()]
    schema = {"oneOf": [each["payload"] for each in messages], "components": document["components"]}
    return jsonschema.Draft7Validator(schema)


def test_real_messages_match_the_asyncapi_schemas():
    engine, inputs = LocalEngine(Settings()), []
    outputs = {"forecasts": [], "evaluations": [], "alerts": []}
    for events in firehose(seed=1, hours=60, posts_per_hour=30, series=1, bin_s=3600):
        inputs += encode_native(events)
        step = engine.process(events)
        for role, messages in outputs.items():
            messages += getattr(step, role)
    outputs["rejected"] = [reject("not JSON", "", "topic", 1)]

    for role, messages in outputs.items():
        assert messages, role
        check = validator(role).validate
        for message in {type(message): message for message in messages}.values():
            check(json.loads(msgspec.json.encode(message)))
    check = validator("events", "volumes").validate
    for message in {tuple(message): message for message in map(json.loads, inputs)}.values():
        check(message)
    assert not validator("forecasts").is_valid({"type": "forecast", "id": "only"})
