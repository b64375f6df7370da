"""The routes and pages, on Litestar. Start at `app`."""
