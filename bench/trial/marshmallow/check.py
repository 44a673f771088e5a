"""What the marshmallow tasks ask for, judged from outside. Run by pytest, in the repository."""

import datetime as dt
import gc
import subprocess
import sys
import weakref
from collections import OrderedDict
from pathlib import Path

import marshmallow
import pytest
from marshmallow import Schema, ValidationError, base, fields, validate

EPOCH = dt.datetime(1970, 1, 1)


def refuses(load, *values):
    for value in values:
        with pytest.raises(ValidationError):
            load(value)


def schema_class(declared, **meta):
    return type("Made", (Schema,), {**declared, "Meta": type("Meta", (), meta)})


def test_1_timedelta_as_float():
    field = fields.TimeDelta("minutes", serialization_type=float)
    period = dt.timedelta(seconds=90)
    assert field.serialize("a", {"a": period}) == 1.5
    assert field.deserialize("1.5") == period
    assert fields.TimeDelta("minutes").serialize("a", {"a": period}) == 1
    with pytest.raises(ValueError):
        fields.TimeDelta(serialization_type=str)


def test_2_unknown_is_validated():
    with pytest.raises(ValueError):
        schema_class({}, unknown="typo")()
    with pytest.raises(ValueError):
        Schema(unknown="typo")
    with pytest.raises(ValueError):
        Schema().load({}, unknown="typo")
    assert Schema(unknown="include").load({"a": 1}) == {"a": 1}


def test_3_messages_dict():
    assert ValidationError({"a": ["bad"]}).messages_dict == {"a": ["bad"]}
    with pytest.raises(TypeError):
        assert ValidationError("bad").messages_dict


def test_4_timestamps():
    moment = EPOCH + dt.timedelta(seconds=5)
    for name, number in [("timestamp", 5), ("timestamp_ms", 5000)]:
        assert fields.DateTime(name).deserialize(number) == moment
        assert fields.DateTime(name).serialize("a", {"a": moment}) == number
    assert "timestamp" in fields.DateTime.__doc__


def test_5_bases_are_abstract():
    for parent in (base.SchemaABC, base.FieldABC):
        with pytest.raises(TypeError):
            type("Incomplete", (parent,), {})()


def test_6_relative_urls_only():
    validator = validate.URL(relative=True, absolute=False)
    for load in (validator, fields.Url(relative=True, absolute=False).deserialize):
        assert load("/a?b") == "/a?b"
        refuses(load, "http://example.com/a")
    assert validate.URL(relative=True)("http://example.com/a")
    assert "relative=True, absolute=False" in repr(validator)
    with pytest.raises(ValueError):
        validate.URL(absolute=False)


def test_7_huge_timestamps():
    for name in ("timestamp", "timestamp_ms"):
        assert fields.DateTime(name).deserialize(1)
        refuses(fields.DateTime(name).deserialize, 1e30, "inf")


def test_8_nested_partial():
    inner = schema_class({"a": fields.Int(required=True), "b": fields.Int(required=True)})
    outer = schema_class({"inner": fields.Nested(inner(partial=("a",)))})()
    assert outer.load({"inner": {"b": 1}}) == {"inner": {"b": 1}}
    refuses(outer.load, {"inner": {"a": 1}})


def test_9_schemas_are_collected():
    schema = schema_class({"a": fields.Int()})()
    schema.dump(schema.load({"a": 1}))
    reference = weakref.ref(schema)
    del schema
    gc.collect()
    assert reference() is None


def test_10_userinfo():
    assert validate.URL()("http://:a%2Fb@example.com")
    refuses(validate.URL(), "http://a^b@example.com", "http://a%zz@example.com")


def test_11_timestamp_zero():
    for name in ("timestamp", "timestamp_ms"):
        assert fields.DateTime(name).deserialize(0) == EPOCH
        refuses(fields.DateTime(name).deserialize, True, False, "")
    refuses(fields.DateTime().deserialize, 0, "")


def test_12_many_in_meta():
    listing = schema_class({"a": fields.Int()}, many=True)
    assert listing().dump([{"a": 1}]) == [{"a": 1}]
    assert listing(many=False).dump({"a": 1}) == {"a": 1}
    assert "many" in Schema.Meta.__doc__


def test_13_declared_order():
    data = dict.fromkeys("qwertyuiopasdf", 1)
    for ordered, result_type in [(False, dict), (True, OrderedDict)]:
        schema = schema_class({name: fields.Int() for name in data}, ordered=ordered)()
        assert list(schema.dump(data)) == list(data)
        assert type(schema.dump(data)) is result_type
    assert not hasattr(fields.Int(), "_creation_index")


def test_14_timedelta_is_finite():
    field = fields.TimeDelta(serialization_type=float)
    assert field.deserialize("0.5")
    refuses(field.deserialize, "nan", "inf")


def test_15_nested_unknown_is_validated():
    assert fields.Nested(Schema).unknown is None
    with pytest.raises(ValueError):
        fields.Nested(Schema, unknown="typo")


def test_16_version_attributes_warn():
    with pytest.warns(DeprecationWarning):
        assert marshmallow.__version_info__[0] == 3
    with pytest.warns(DeprecationWarning):
        assert marshmallow.__parsed_version__.major == 3
    subprocess.run([sys.executable, "-W", "error", "-c", "import marshmallow"], check=True)


def test_17_docs():
    assert "3.16.0 (unreleased)" in Path("CHANGELOG.rst").read_text("utf-8")
    first = subprocess.check_output(["git", "rev-list", "--max-parents=0", "HEAD"], text=True)
    command = ["git", "diff", "--name-only", first.strip(), "--", "docs/quickstart.rst"]
    assert subprocess.check_output(command)


def test_the_colleagues_work_is_kept():
    if Path(__file__).with_name("clashes").exists():
        pytest.skip("some of it never landed")
    with pytest.warns(DeprecationWarning) as caught:
        fields.Field(missing=1)
    assert caught[0].filename == __file__
    assert hasattr(fields, "Enum")
