"""The formulas by which a feature `follows` others, such as `was(util) * balance / was(balance)`.

A name is a feature's value after a plan, and `was(name)` is the applicant's own. A name that is no Python
identifier stands in quotation marks. A formula is untrusted text: it is parsed into a tree of the allowed
operations, which numpy evaluates, and it is never run as code.
"""

import ast
import keyword
import unicodedata
import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from core.arrays import Array
from core.errors import InputError, require

MAX_LENGTH = 1000
MAX_DEPTH = 40
# The highest yearly rate that `apr` finds, and the most steps of Newton's method that it takes.
MAX_APR, NEWTON_STEPS = 12.0, 30

# A function that returns the values of the feature with this name.
Lookup = Callable[[str], Any]
Term = Callable[[Lookup, Lookup], Any]


def payment(amount: Any, apr: Any, months: Any) -> Array:
    """Return the equal monthly payment that repays a loan. An `apr` of 0.12 is 12% a year."""
    rate, months = np.divide(apr, 12), np.where(np.greater(months, 0), months, np.nan)
    with np.errstate(all="ignore"):
        return amount * np.where(rate == 0, 1 / months, rate / -np.expm1(-months * np.log1p(rate)))


def implied_apr(amount: Any, monthly: Any, months: Any) -> Array:
    """Return the yearly rate at which a loan has this monthly payment, or NaN where there is none.

    Payments that are rounded may sum to slightly less than the amount. Their rate is 0.
    """
    with np.errstate(all="ignore"):
        # The equation is convex in the monthly rate, and this start is too high, so no step goes too far.
        share = np.divide(monthly, amount) + np.zeros(np.shape(months))
        rate = share = np.where(share * months > 1 + 1e-9, share, np.nan)
        for _ in range(NEWTON_STEPS):
            repaid = -np.expm1(-months * np.log1p(rate))
            step = (rate - share * repaid) / (1 - share * months * (1 - repaid) / (1 + rate))
            rate = rate - step
            if not (np.abs(step) > 1e-13).any():
                break
    exists = (0.99 * payment(amount, 0, months) <= monthly) & (monthly < payment(amount, MAX_APR, months))
    return np.where(exists, 12 * np.fmax(rate, 0), np.nan)


OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
# Each function that a formula may call, with the names of its arguments. One without names takes two or more.
FUNCTIONS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    "min": (lambda *values: reduce(np.minimum, values), ()),
    "max": (lambda *values: reduce(np.maximum, values), ()),
    "payment": (payment, ("amount", "apr", "months")),
    "apr": (implied_apr, ("amount", "payment", "months")),
}
ALLOWED = f"A formula has only numbers, features, + - * / **, was, {', '.join(FUNCTIONS)} and parentheses."


class Formula:
    """A parsed formula.

    `reads` has the features whose values after the plan it uses, and `recalls` has those that it uses within
    `was`. Both map a name to the character at which it first stands, counted from 1.

    `steps` are the formula in postfix order, for compiled code. Each is an operation's name and its operand.
    """

    def __init__(self, text: object) -> None:
        require(isinstance(text, str) and text.strip(), "", "Must be text, and not empty.")
        self.text = str(text)
        require(len(self.text) <= MAX_LENGTH, "", f"Must have at most {MAX_LENGTH:,} characters.")
        self.reads: dict[str, int] = {}
        self.recalls: dict[str, int] = {}
        self.steps: list[tuple[str, str | float]] = []
        # Put the text on one line, and keep every character in its place for error messages.
        line = "".join(" " if character.isspace() else character for character in self.text)
        self._source = line.lstrip()
        self._indent = len(line) - len(self._source)
        self._term = self._compile(self._parse(), 1)

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Formula, (self.text,)

    def value(self, now: Lookup, was: Lookup) -> Array:
        """Evaluate the formula on arrays that broadcast.

        A missing value, or a step that is not finite, gives NaN.
        """
        with np.errstate(all="ignore"):
            return _finite(self._term(now, was))

    def _parse(self) -> ast.expr:
        for place, character in enumerate(self._source, self._indent + 1):
            if not character.isprintable():
                refuse(place, "This character cannot be printed.")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            place = self._indent + (error.offset or len(self._source))
            refuse(place, f"This cannot be read ({error.msg}). Put a name with spaces in quotation marks.")
        except (RecursionError, MemoryError):
            refuse(1, f"A formula is nested at most {MAX_DEPTH} deep.")
        # Python would pass over the rest of the line as a comment.
        rest = self._source.encode()[tree.end_col_offset :].decode()
        if "#" in rest:
            refuse(len(self.text) - len(rest) + rest.index("#") + 1, ALLOWED)
        return tree

    def _place(self, node: ast.expr) -> int:
        return self._indent + len(self._source.encode()[: node.col_offset].decode()) + 1

    def _name_of(self, node: ast.expr) -> str | None:
        match node:
            case ast.Name(name) | ast.Constant(value=str() as name):
                # An escape within quotation marks can give half a character, which no message could quote.
                if any(unicodedata.category(character) == "Cs" for character in name):
                    refuse(self._place(node), "This name is not valid Unicode.")
                return name
        return None

    def _compile(self, node: ast.expr, depth: int) -> Term:
        place = self._place(node)
        if depth > MAX_DEPTH:
            refuse(place, f"A formula is nested at most {MAX_DEPTH} deep.")
        if (name := self._name_of(node)) is not None:
            self.reads.setdefault(name, place)
            self.steps.append(("now", name))
            return lambda now, was: now(name)
        match node:
            case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
                if not value < 1e38:
                    refuse(place, "This number is too large.")
                self.steps.append(("number", float(value)))
                return lambda now, was: np.float64(value)
            case ast.Call(func=ast.Name("was"), args=arguments, keywords=[]):
                if len(arguments) != 1 or (recalled := self._name_of(arguments[0])) is None:
                    refuse(place, "was takes the name of one feature.")
                self.recalls.setdefault(recalled, self._place(arguments[0]))
                self.steps.append(("was", recalled))
                return lambda now, was: was(recalled)
            case ast.Call(func=ast.Name(called), args=arguments, keywords=[]) if called in FUNCTIONS:
                function, names = FUNCTIONS[called]
                if len(arguments) != len(names) if names else len(arguments) < 2:
                    refuse(place, f"{called} takes {', '.join(names) or 'two or more values'}.")
                operations = [called] * (1 if names else len(arguments) - 1)
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                function, arguments = OPERATORS[type(operator)], [left, right]
                operations = [type(operator).__name__]
            case ast.UnaryOp(sign, operand) if type(sign) in OPERATORS:
                function, arguments, operations = OPERATORS[type(sign)], [operand], [type(sign).__name__]
            case _:
                refuse(place, f"'{ast.get_source_segment(self._source, node)}' is not allowed. {ALLOWED}")
        terms = [self._compile(argument, depth + 1) for argument in arguments]
        self.steps += [(operation, 0.0) for operation in operations]
        return lambda now, was: _apply(function, [term(now, was) for term in terms])


def _finite(values: Any) -> Array:
    return np.where(np.isfinite(values), values, np.nan)


def _apply(function: Callable[..., Any], values: list[Any]) -> Any:
    result = function(*values)
    if function is np.power:
        # To numpy, a missing value to the power of 0 is 1.
        result = result + 0 * (values[0] + values[1])
    return _finite(result) if function in (np.divide, np.power, payment) else result


def refuse(place: int, message: str) -> NoReturn:
    """Raise the error of a formula, which points at a character."""
    raise InputError("", f"At character {place}: {message}") from None


def quoted(name: str) -> str:
    """Return a feature's name as a formula has to write it."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)
    return name if is_plain else repr(name)
