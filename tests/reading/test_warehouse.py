"""A real PostgreSQL: its own types, its names, and what must never happen to it."""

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
