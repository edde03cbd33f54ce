"""Expressions over a fit's draws and tables of cases."""

from bayescli.analysis.questions.asking import answer_questions, check_questions

__all__ = ["answer_questions", "check_questions"]
