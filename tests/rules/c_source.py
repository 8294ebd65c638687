"""Follows an expression in C source back to the string literals that it can hold.

It knows the forms in which the decoder passes names about: parameters, variables, macros, the
columns of tables, `?:`, and text(). An expression of any other form gives nothing.
"""

import functools
import itertools
import re
from collections import defaultdict
from dataclasses import dataclass

TOKEN = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\w+|->|[=!<>+|&-]=|\S""", re.DOTALL)
TEXT_MACRO = re.compile(r'^#define (\w+)\s+("[^\n]*|[A-Z_]+ "[^\n]*)', re.MULTILINE)
CONVERSION = re.compile(r"%[\d.*]*z?[a-z]")


class Group(tuple):
    """The tokens and groups between two brackets."""

    bracket = ""


def is_group(item, bracket):
    return isinstance(item, Group) and item.bracket == bracket


def parse(source):
    stack = [[]]
    for token in TOKEN.findall(source):
        if token in ("(", "[", "{"):
            stack.append([token])
        elif token in (")", "]", "}"):
            bracket, *items = stack.pop()
            group = Group(items)
            group.bracket = bracket
            stack[-1].append(group)
        elif not token.startswith(("/*", "//")):
            stack[-1].append(token)
    return tuple(stack[0])


def split(items, *separators):
    parts = [[]]
    for item in items:
        if item in separators:
            parts.append([])
        else:
            parts[-1].append(item)
    return [tuple(part) for part in parts]


def places(items):
    """Every token at any depth, as (its neighbours, its index among them)."""
    for index, item in enumerate(items):
        if isinstance(item, Group):
            yield from places(item)
        else:
            yield items, index


def declared_name(declaration):
    return next((item for item in reversed(declaration) if isinstance(item, str)), None)


@dataclass(frozen=True, eq=False)
class Scope:
    """A function, or with no name the rest of a file."""

    path: str
    name: str
    parameters: tuple
    body: tuple

    @functools.cached_property
    def uses(self):
        """For each token, what stands before and after each use of it."""
        found = defaultdict(list)
        for items, index in places((*self.parameters, ";", *self.body)):
            if items[index].isidentifier():
                found[items[index]].append((items[max(index - 6, 0) : index], items[index + 1 :]))
        return dict(found)


@functools.cache
def read_file(path, source):
    """Its text macros, and its scopes with the file's own first."""
    source = source.replace("\\\n", " ")
    items, functions, rest = parse(source), [], []
    for index, item in enumerate(items):
        if is_group(item, "{") and is_group(items[index - 1], "("):
            functions.append(Scope(path, items[index - 2], items[index - 1], item))
        else:
            rest.append(item)
    macros = {name: parse(value) for name, value in TEXT_MACRO.findall(source)}
    return macros, [Scope(path, "", (), tuple(rest)), *functions]


class Program:
    def __init__(self, sources):
        self.files = {path: read_file(path, source) for path, source in sources.items()}
        self.scopes = [scope for _, scopes in self.files.values() for scope in scopes]
        self.headers = [path for path in sources if path.endswith(".h")]

    def uses(self, name, scopes):
        return [(scope, *use) for scope in scopes for use in scope.uses.get(name, ())]

    def calls(self, name, seen_from=None):
        """Each call's scope and arguments. A function is private unless a header declares it."""
        is_public = not seen_from or self.uses(name, (self.files[path][1][0] for path in self.headers))
        for scope, _, after in self.uses(name, self.scopes if is_public else self.files[seen_from][1]):
            if scope.name and after and is_group(after[0], "("):
                yield scope, split(after[0], ",")

    def visible(self, scope):
        """The scopes whose declarations it may see, nearest first."""
        return [scope, *(self.files[path][1][0] for path in (scope.path, *self.headers))]

    def literals(self, expression, scope, seen=frozenset()):
        """Yields (text, the file that it is written in)."""
        if expression and (expression, scope) not in seen:
            for part, its_scope in self.origins(expression, scope):
                if isinstance(part, str):
                    yield part, its_scope.path
                else:
                    yield from self.literals(part, its_scope, seen | {(expression, scope)})

    def origins(self, expression, scope):
        """One step back: texts, or expressions that this one takes its value from."""
        first, last = expression[0], expression[-1]
        if "?" in expression:
            choices = [part for part in split(expression, ":") if "?" not in part]
            choices += [split(part, "?")[-1] for part in split(expression, ":") if "?" in part]
            return [(choice, scope) for choice in choices]
        if isinstance(first, Group) and len(expression) == 1:
            return [(part, scope) for part in split(first, ",")]
        if (constant := self.constant(expression, scope)) is not None:
            return [(constant, scope)]
        if is_group(last, "[") and is_group(expression[-2], "[") and str(last[0]).isdigit():
            tables = self.variable(first, scope)
            rows = [(row[-1], owner) for table, owner in tables for row in split(table[0], ",") if row]
            return [(split(row, ",")[int(last[0])], owner) for row, owner in rows]
        if is_group(last, "["):
            return [(expression[:-1], scope)]
        if "=" in expression:
            return [(expression[expression.index("=") + 1 :], scope)]
        if len(expression) == 2 and is_group(last, "("):
            return self.results(first, split(last, ","), scope)
        if len(expression) > 2 and expression[-2] in (".", "->"):
            return self.column(self.struct_of(expression[:-2], scope), last, scope)
        return self.variable(last, scope) if expression in ((last,), ("&", last)) else []

    def constant(self, expression, scope):
        pieces = []
        for item in expression:
            macro = next(filter(None, (self.files[path][0].get(item) for path in (scope.path, *self.headers))), None)
            is_literal = isinstance(item, str) and item.startswith('"')
            pieces.append(item[1:-1] if is_literal else macro and self.constant(macro, scope))
        return None if None in pieces else "".join(pieces)

    def assignments(self, name, scopes):
        for scope, before, after in self.uses(name, scopes):
            rest = tuple(itertools.dropwhile(lambda item: is_group(item, "["), after))
            if rest[:1] == ("=",) and before[-1:] not in ((".",), ("->",)):
                yield split(rest[1:], ",", ";")[0], scope

    def variable(self, name, scope):
        found = list(self.assignments(name, [scope]))
        parameters = [declared_name(parameter) for parameter in split(scope.parameters, ",")]
        if name in parameters:
            index = parameters.index(name)
            calls = self.calls(scope.name, scope.path)
            return found + [(given[index], caller) for caller, given in calls if index < len(given)]
        found = found or list(self.assignments(name, self.visible(scope)))
        return found or list(self.assignments(name, (scopes[0] for _, scopes in self.files.values())))

    def results(self, function, arguments, scope):
        if function == "take_name":
            return [(arguments[0], scope)]
        if function == "text":
            return list(self.formatted(arguments, scope))
        own = [callee for callee in self.files[scope.path][1] if callee.name == function]
        return [(split(after, ";")[0], callee) for callee, _, after in self.uses("return", own)]

    def formatted(self, arguments, scope):
        """A word with one %s is filled in, and in any other each conversion becomes a wildcard."""
        values = iter(arguments[1:])
        for word in (self.constant(arguments[0], scope) or "").split():
            used = [next(values, ()) for _ in CONVERSION.findall(word)]
            if CONVERSION.findall(word) == ["%s"]:
                for names, path in self.literals(used[0], scope):
                    yield " ".join(word % name for name in names.split()), self.files[path][1][0]
            else:
                yield CONVERSION.sub("*", word), scope

    # ---- Structs and tables ----

    def is_field(self, expression, scope, tag, field):
        """Whether it is that field of that struct, or a variable that was set from it."""
        if len(expression) == 1:
            values = self.assignments(expression[0], [scope])
            return any(len(value) > 1 and self.is_field(value, scope, tag, field) for value, _ in values)
        return expression[-1] == field and self.struct_of(expression[:-2], scope)[1] == tag

    def struct_of(self, expression, scope):
        """The fields and the tag of the struct that a variable or a field is declared as."""
        name = declared_name(expression)
        for _, before, _ in self.uses(name, self.visible(scope)):
            type_words = split(before, ";", ",", "=")[-1]
            if "struct" in type_words[:-1]:
                tag = type_words[type_words.index("struct") + 1]
                if isinstance(tag, Group):
                    return tag, name
                bodies = (after[0] for _, _, after in self.uses(tag, self.visible(scope)) if after)
                return next((body for body in bodies if is_group(body, "{")), ()), tag
        return (), None

    def initializers(self, tag, body, scope):
        """The braces or RULE() arguments that fill in a struct, or an array of them."""
        is_shared = any(item is body for path in self.headers for item in self.files[path][1][0].body)
        for user in self.scopes if is_shared else self.files[scope.path][1]:
            for _, after in user.uses.get(tag, ()):
                statement = split(after, ";")[0]
                if "=" in statement:
                    yield from ((item, user) for item in statement[statement.index("=") :][1:2])
            for items, index in places(user.body) if tag in user.uses or tag == "rule" else ():
                if tag == "rule" and "RULE" in items[index]:
                    yield from ((item, user) for item in items[index + 1 : index + 2])

    def column(self, struct, field, scope):
        body, tag = struct
        fields = [declared_name(part) for part in split(body, ";", ",")]
        found = []
        for initializer, user in self.initializers(tag, body, scope) if field in fields else ():
            if not isinstance(initializer, Group):
                continue
            rows = [row[-1] for row in split(initializer, ",") if row]
            is_table = all(is_group(row, "{") for row in rows)
            for row in rows if is_table else [initializer]:
                for name, cell in zip([*fields, *row], split(row, ","), strict=False):
                    if cell[:2] == (".", field) or (cell[:1] != (".",) and name == field and row.bracket == "{"):
                        found.append((cell, user))
        return found
