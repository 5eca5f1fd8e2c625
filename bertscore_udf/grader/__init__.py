"""Grades an answer: whether a person would accept it, given the question and the references."""
