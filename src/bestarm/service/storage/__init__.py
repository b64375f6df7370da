"""The tables, their migrations, and the queries. Each query runs in its caller's transaction."""
