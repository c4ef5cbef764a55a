"""Parsing: a small subset of Python's expression syntax, with `backticks` around unusual column names."""

import ast
import keyword
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from askance.basics.errors import AskanceError, suggestion
from askance.expressions.functions import FUNCTIONS

_MOST_NODES = 400  # Lists count as one. Keeps evaluation far from the recursion limit.
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`((?:``|[^`])+)`""")
_ALLOWED = (
    *(ast.Name, ast.Constant, ast.Call, ast.IfExp, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.USub, ast.Not, ast.And, ast.Or),
    *(ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.In, ast.NotIn, ast.Load, ast.List, ast.Tuple),
)


@dataclass(frozen=True)
class Expression:
    text: str
    tree: ast.expr
    columns: tuple[str, ...]


def quote(name: str) -> str:
    """Write a column's name as an expression.

    >>> quote("amount"), quote("Card Number")
    ('amount', '`Card Number`')
    """
    plain = name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)
    return name if plain and name not in ("true", "false") else "`" + name.replace("`", "``") + "`"


@lru_cache(maxsize=4096)
def parse(text: str) -> Expression:
    quoted: dict[str, str] = {}

    def hide(match: re.Match) -> str:
        if match[1]:
            return match[1]
        quoted[name := f"__quoted_{len(quoted)}"] = match[2].replace("``", "`")
        return name

    def refuse(reason: str) -> AskanceError:
        return AskanceError(f"Cannot read the expression '{text}': {reason}")

    try:
        tree = ast.parse("(" + _QUOTED.sub(hide, text) + "\n)", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise refuse(f"{getattr(error, 'msg', 'it is too long')}. Put unusual column names in `backticks`.") from None

    columns = []
    pending = list[ast.AST]([tree])
    size = 0
    while pending:
        node = pending.pop()
        size += 1
        children = list(ast.iter_child_nodes(node))
        if size > _MOST_NODES:
            raise refuse("it is too long. Split it into several derived columns.")
        if not isinstance(node, _ALLOWED) or (isinstance(node, ast.Constant) and not _is_literal(node)):
            raise refuse("use only columns, numbers, 'text', arithmetic, comparisons, and, or, not and functions.")
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", "")
            if (function := FUNCTIONS.get(name)) is None:
                raise refuse(f"there is no function '{name}'. {suggestion(name, FUNCTIONS)}")
            takes = function.takes.split()
            if not len(takes) - function.optional <= len(node.args) <= len(takes):
                raise refuse(f"{name} takes ({', '.join(takes)}).")
            children = children[1:]
        elif isinstance(node, ast.List | ast.Tuple):
            if not all(map(_is_literal, node.elts)):
                raise refuse("a list holds only numbers or 'text'.")
            children = []
        elif isinstance(node, ast.Name) and node.id not in ("true", "false"):
            node.id = quoted.get(node.id, node.id)
            columns.append(node.id)
        pending += reversed(children)
    return Expression(text, tree, tuple(dict.fromkeys(columns)))


def clock_columns(expression: Expression) -> set[str]:
    """Return the columns that are only ever given to functions such as `hour`."""
    nodes = list(ast.walk(expression.tree))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    local = [call.args[0] for call in calls if FUNCTIONS[getattr(call.func, "id", "")].takes == "local"]
    return set(expression.columns) - {node.id for node in nodes if isinstance(node, ast.Name) and node not in local}


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        return isinstance(node.operand, ast.Constant) and isinstance(node.operand.value, int | float)
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float | str)
