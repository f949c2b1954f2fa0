from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict

from firesteel import job_spec, state_name, to_struct

CYCLE = {}
CYCLE["again"] = CYCLE


@pytest.mark.parametrize(
    ("value", "sent"),
    [
        (2**53 - 1, 2**53 - 1),
        (-(2**53), "-9007199254740992"),
        (Decimal("3.10"), "3.10"),
        (date(2024, 2, 29), "2024-02-29"),
        (datetime(2024, 2, 29, 13, 5, tzinfo=timezone.utc), "2024-02-29T13:05:00+00:00"),
        (("a", 0.5, None, [], {}), ["a", 0.5, None, [], {}]),
    ],
)
def test_a_value_loses_nothing(value, sent):
    assert MessageToDict(to_struct({"key": value})) == {"key": sent}


def test_zero_is_sent_and_none_is_left_to_the_target():
    delhi = timezone(timedelta(hours=5, minutes=30))
    spec = job_spec(
        {}, resource_ttl=0, timeout=1.5, logical_time=datetime(2024, 3, 1, tzinfo=delhi)
    )

    assert MessageToDict(spec) == {
        "object": {},
        "resourceTtl": "0s",
        "timeout": "1.500s",
        "logicalTime": "2024-02-29T18:30:00Z",
    }


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"source": Path("job.yaml")}, "source is a PosixPath; pass a manifest's text"),
        ({"parameters": {"a": [1, {"b": b"x"}]}}, r"parameters\.a\[1\]\.b is a bytes"),
        ({"parameters": {"a": float("nan")}}, r"parameters\.a is nan"),
        ({"parameters": {"a": {1: 2}}}, r"parameters\.a has the key 1"),
        ({"parameters": CYCLE}, "nested deeper than the limit of 30"),
        ({"parameters": ["a"]}, "parameters is a list"),
        ({"labels": {"day": 1}}, r"labels\['day'\] is a int"),
        ({"timeout": "1h"}, "timeout is '1h'; pass a timedelta"),
        ({"logical_time": "2024-02-29"}, "logical_time is '2024-02-29'; pass a date"),
        ({"logical_time": datetime.fromisoformat("2024-02-29")}, "logical_time has no time zone"),
    ],
)
def test_what_cannot_be_sent_is_refused_by_name(arguments, complaint):
    with pytest.raises((TypeError, ValueError), match=complaint):
        job_spec(**{"source": "", **arguments})


def test_a_state_from_a_newer_service_has_a_name():
    assert state_name(99) == "99"
