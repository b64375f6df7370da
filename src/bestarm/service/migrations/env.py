"""Alembic runs this, on the connection that `database.py` hands it."""

from alembic import context

if __name__ == "env_py":  # Alembic's name for this module; an import by anything else does nothing
    context.configure(connection=context.config.attributes["connection"])
    context.run_migrations()
