"""The formulas of counters/formula.c, for reading a profile without the C extension."""

from __future__ import annotations

import ast
import math
import operator
import re

_TOKEN = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:E[-+]?\d+)?)|([A-Z_]\w*)(?::[\w:=]*)?", re.ASCII)
_SIGNS = {ast.UAdd: 1.0, ast.USub: -1.0}
_EXTREMES = {"MAX": max, "MIN": min}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def evaluate(formula: str, values: dict[str, float], seconds: float) -> float:
    """NaN if the formula is wrong, needs another value, or divides by 0."""
    known: dict[str, float] = {}
    for symbol, value in (*values.items(), ("time", seconds), ("summed_time", seconds)):
        known.setdefault(symbol.partition(":")[0].upper(), value)
    # Python refuses a number such as 007, and knows no options after a counter's name.
    text = _TOKEN.sub(lambda word: f" {word[2] or float(word[1])} ", formula.upper())
    try:
        result = _value(ast.parse(text.strip(), mode="eval").body, known)
    except (ArithmeticError, LookupError, MemoryError, RecursionError, SyntaxError, ValueError):
        return math.nan
    return result if math.isfinite(result) else math.nan


def _value(node: ast.expr, known: dict[str, float]) -> float:
    if isinstance(node, ast.Constant) and isinstance(node.value, float):
        return node.value
    if isinstance(node, ast.Name):
        return known[node.id]
    if isinstance(node, ast.UnaryOp):
        return _SIGNS[type(node.op)] * _value(node.operand, known)
    if isinstance(node, ast.BinOp):
        return float(_OPERATORS[type(node.op)](_value(node.left, known), _value(node.right, known)))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        operands = [_value(argument, known) for argument in node.args]
        return math.nan if any(map(math.isnan, operands)) else _EXTREMES[node.func.id](operands)
    raise ValueError("no formula")
