"""Evaluating a parsed expression on arrays. Truth is 1 and 0; a comparison with a missing value is false."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import eq, ge, gt, le, lt, ne
from typing import Any

import numpy as np

from askance.basics.columns import Column, Text, concatenate, is_missing, kind_of, number_text, to_text
from askance.basics.durations import SECOND
from askance.basics.errors import AskanceError
from askance.basics.matching import grouped
from askance.basics.text import canonical_address, is_mixed_case
from askance.basics.zones import wall_clock
from askance.expressions.functions import FUNCTIONS
from askance.expressions.syntax import Expression

_CONNECTIVES: dict[type, Callable] = {ast.And: np.logical_and, ast.Or: np.logical_or}
_COMPARISONS: dict[type, Callable] = {ast.Eq: eq, ast.NotEq: ne, ast.Lt: lt, ast.LtE: le, ast.Gt: gt, ast.GtE: ge}
_ARITHMETIC: dict[type, Callable] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
}


@dataclass(frozen=True)
class Evaluator:
    expression: Expression
    column: Callable[[str], Column]
    rows: int
    timezone: str

    def run(self) -> Column:
        try:
            with np.errstate(all="ignore"):
                return self._value(self.expression.tree)
        except OverflowError:
            raise self._error("a number in it is too large.") from None

    def _value(self, node: ast.expr) -> Column:
        result = self._evaluate(node)
        if isinstance(result, Text) or result.dtype == np.int64:
            return result
        numbers = result.astype(np.float64)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    def _evaluate(self, node: ast.expr) -> Column:
        match node:
            case ast.Constant(value=str(text)):
                return Text(np.full(self.rows, 0 if text else -1, np.int32), [text] if text else [])
            case ast.Constant(value=int(number) | float(number)):
                return np.full(self.rows, float(number))
            case ast.Name(id=name):
                known = name in self.expression.columns
                return self.column(name) if known else np.full(self.rows, name == "true")
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self._truth(operand)
            case ast.UnaryOp(operand=operand):
                return -self._as("number", self._value(operand))
            case ast.BoolOp(op=op, values=values):
                return reduce(_CONNECTIVES[type(op)], map(self._truth, values))
            case ast.BinOp(left=left, op=op, right=right):
                return self._arithmetic(op, self._value(left), self._value(right))
            case ast.Compare(left=left, ops=ops, comparators=rights):
                return reduce(np.logical_and, map(self._compare, [left, *rights], ops, rights))
            case ast.IfExp(test=test, body=body, orelse=orelse):
                chosen, other = self._value(body), self._value(orelse)
                both = concatenate(chosen, self._as(kind_of(chosen), other))
                return both[np.arange(self.rows) + self.rows * ~self._truth(test)]
            case ast.Call(func=ast.Name(id=name), args=arguments):
                function = FUNCTIONS[name]
                return function.apply(*map(self._argument, function.takes.split(), arguments))
        raise self._error("a list may only follow 'in'.")

    def _arithmetic(self, op: ast.operator, left: Any, right: Any) -> np.ndarray:
        if isinstance(op, ast.Sub) and kind_of(left) == kind_of(right) == "time":
            return np.where(is_missing(left) | is_missing(right), np.nan, (left - right) / SECOND)
        return _ARITHMETIC[type(op)](self._as("number", left), self._as("number", right))

    def _compare(self, left_node: ast.expr, op: ast.cmpop, right_node: ast.expr) -> np.ndarray:
        left: Any = self._value(left_node)
        if isinstance(op, ast.In | ast.NotIn):
            if not isinstance(right_node, ast.List | ast.Tuple):
                raise self._error("'in' needs a list, such as ['a', 'b'].")
            listed = grouped((_spelled(ast.literal_eval(item)) for item in right_node.elts), canonical_address)
            text = self._as("text", left)
            found = (any(_is_same(v, own) for own in listed.get(canonical_address(v), ())) for v in text.values)
            return text.spread([is_found == isinstance(op, ast.In) for is_found in found], 0, bool)
        right: Any = self._value(right_node)
        if isinstance(op, ast.Eq | ast.NotEq) and "text" in (kind_of(left), kind_of(right)):
            both: Any = concatenate(self._side(left_node, left), self._side(right_node, right))
            loose, exact = (codes.reshape(2, -1) for codes in (both.map(canonical_address).codes, both.codes))
            are_tokens = both.spread([is_mixed_case(value) for value in both.values], 0, bool).reshape(2, -1).all(0)
            matches = np.where(are_tokens, exact[0] == exact[1], loose[0] == loose[1]) == isinstance(op, ast.Eq)
        else:
            kind = "time" if kind_of(left) == "time" else "number"
            matches = _COMPARISONS[type(op)](self._as(kind, left), self._as(kind, right))
        return matches & ~is_missing(left) & ~is_missing(right)

    def _side(self, node: ast.expr, value: Column) -> Text:
        """Return one side of a comparison as text. A long number written without quotes keeps all its digits."""
        if isinstance(node, ast.Constant):
            return Text(np.zeros(self.rows, np.int32), [_spelled(node.value)])
        return self._as("text", value)

    def _argument(self, kind: str, node: ast.expr) -> object:
        if kind in ("constant", "quoted"):
            if not isinstance(node, ast.Constant) or isinstance(node.value, str) != (kind == "quoted"):
                raise self._error(f"'{ast.unparse(node)}' must be {'quoted text' if kind == 'quoted' else 'a number'}.")
            return node.value
        value = self._value(node)
        if kind == "local":
            return wall_clock(self._as("time", value), self.timezone)
        return value if kind == "any" else self._as(kind, value)

    def _truth(self, node: ast.expr) -> np.ndarray:
        return np.nan_to_num(self._as("number", self._value(node))) != 0

    def _as(self, kind: str, value: Column) -> Any:
        found = kind_of(value)
        if (found, kind) == ("number", "text"):
            return to_text(value)
        if found != kind:
            remedy = {"text": "number(x) reads text as a number", "time": "hour(x) and x - y turn times into numbers"}
            raise self._error(f"it has {found} where {kind} belongs; {remedy.get(found, 'check [types] in the spec')}.")
        return value

    def _error(self, reason: str) -> AskanceError:
        return AskanceError(f"Cannot work out '{self.expression.text}': {reason}")


def _spelled(literal: Any) -> str:
    return number_text(literal) if isinstance(literal, float) else str(literal).strip()


def _is_same(first: str, second: str) -> bool:
    """Tell two texts apart that are equal when folded. Case counts only where both are tokens such as `a0Xb`."""
    return first == second or not (is_mixed_case(first) and is_mixed_case(second))
