"""What the tests share; docs/testing.md shows how to use it. It needs only pytest and a C compiler."""
