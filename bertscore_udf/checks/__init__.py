"""Lexical metrics and fact checks: pure functions of two texts."""
