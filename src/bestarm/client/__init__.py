"""Clients of the service, for Python and for web pages. Neither needs any of the service's packages."""

from bestarm.client.client import Assignment, Client

__all__ = ["Assignment", "Client"]
