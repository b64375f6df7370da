"""The service: it stores and routes. All statistics come from the library."""
