"""Alembic runs this, on the connection that `upgrading.py` hands it."""

from alembic import context

if __name__ == "env_py":  # Alembic's name for this module; an import by anything else does nothing
    context.configure(**context.config.attributes)
    context.run_migrations()
