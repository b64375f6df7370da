"""A real PostgreSQL: its own types, its names, and what must never happen to it."""

import polars as pl
import psycopg
import pytest
from servers import free_port

import bestarm as ba

ODD = 'group"; DROP TABLE orders; --'
TABLES = """
CREATE TYPE arm AS ENUM ('control', 'it''s %s new');
CREATE TABLE seen AS SELECT md5(n::text)::uuid AS user_id,
    (enum_range(NULL::arm))[n % 2 + 1] AS "group""; DROP TABLE orders; --",
    timestamptz '2026-03-02 23:30+02' AS exposed_at, n % 4 < 2 AS is_member, '{}'::jsonb AS more
    FROM generate_series(1, 200) n;
CREATE TABLE orders AS SELECT md5(n::text)::uuid AS user_id, 12.50::numeric(8, 2) AS amount,
    timestamptz '2026-03-02 21:00+00' + n * interval '1 minute' AS created_at
    FROM generate_series(1, 90) n;
CREATE FUNCTION emptied() RETURNS int AS 'DELETE FROM orders RETURNING 1' LANGUAGE sql;
"""


@pytest.fixture
def address(postgres, needs):
    needs("ibis")
    address = postgres.new_database()
    with psycopg.connect(address) as connection:
        connection.execute(TABLES)
    return address.replace("@", ":s3cret@")


def test_its_types_and_odd_names_are_read(address):
    result = ba.analyze(
        "seen", connect=address, events="orders", arm=ODD, value="amount", where="is_member"
    )
    assert [(arm.name, arm.visitors) for arm in result.arms] == [
        ("control", 50),
        ("it's %s new", 50),
    ]
    # Orders 30 to 90 follow the exposure, and half are of members.
    assert [arm.mean for arm in result.arms] == pytest.approx([15 * 12.5 / 50] * 2)
    assert result.events.early == 29


def test_one_table_needs_no_events(address):
    result = ba.analyze("seen", connect=address, arm=ODD, conversions="is_member")
    assert [arm.total for arm in result.arms] == [50, 50]


def test_nothing_can_be_written(address):
    with pytest.raises(ba.InputError, match="read-only"):
        ba.analyze("SELECT *, emptied() FROM seen", connect=address)
    with pytest.raises(ba.InputError, match="one SELECT"):
        ba.analyze("SELECT 1; DROP TABLE orders", connect=address)


def test_the_password_is_never_shown(address, command, tmp_path):
    spec, report = tmp_path / "spec.toml", tmp_path / "report.html"
    flags = ["--connect", address, "--events", "orders", "--arm", ODD, "--value", "amount"]
    shown = command("analyze", "seen", *flags, "--save-spec", spec, "--report", report)
    as_json = command("analyze", "seen", *flags, "--json")
    missing = command("analyze", "nowhere", *flags)
    assert (shown.status, as_json.status) == (0, 0)
    assert "nowhere" in missing.err
    assert "s3cret" not in f"{shown}{as_json}{missing}{spec.read_text()}{report.read_text()}"
    assert "s3cret" not in repr(ba.Spec(connect=address))


def test_a_database_that_is_down(needs):
    needs("ibis")
    with pytest.raises(ba.InputError, match="Check that it is up") as raised:
        ba.analyze("seen", connect=f"postgresql://me:s3cret@127.0.0.1:{free_port()}/shop")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "options",
    [
        {"value": "avg(amount)"},
        {
            "value": "sum(amount)",
            "blank": "zero",
            "metrics": ["amount > 0", "amount is not null"],
            "cap": "99%",
        },
        {"conversions": "state = 'paid'", "segment": "is_member", "converted_at": "created_at"},
        {"conversions": "answer"},
    ],
)
def test_rows_that_repeat_a_unit_are_read_as_a_frames_are(address, options):
    query = """SELECT user_id::text, exposed_at, is_member, created_at, (amount * n)::float8 AS amount,
        CASE WHEN user_id::text < '8' THEN 'A' ELSE 'B' END AS variant,
        CASE WHEN amount > 0 THEN 'paid' ELSE 'open' END AS state,
        CASE WHEN amount > 0 THEN 'yes' ELSE 'no' END AS answer
        FROM seen LEFT JOIN orders USING (user_id) CROSS JOIN generate_series(1, 2) n"""
    with psycopg.connect(address) as connection:
        frame = pl.read_database(query, connection, infer_schema_length=None)
    there, here = ba.analyze(query, connect=address, **options), ba.analyze(frame, **options)
    assert [arm.mean for arm in there.arms] == pytest.approx([arm.mean for arm in here.arms])


def test_a_name_that_a_query_has_twice(address):
    with pytest.raises(ba.InputError, match="user_id twice"):
        ba.analyze("SELECT * FROM seen s JOIN orders o ON s.user_id = o.user_id", connect=address)
