"""Functions in assembly, for either machine."""
import json


def function(name, body):
    return f".text\n.globl {name}\n.type {name},%function\n{name}:\n{body}\n.size {name},.-{name}\n"


def functions(**bodies):
    """A whole file of them."""
    return "".join(map(function, bodies, bodies.values())) + '.section .note.GNU-stack,""\n'


def lines(template, items):
    return "\n".join(template.format(index=index, item=item) for index, item in enumerate(items))


def each(template, *lists):
    """The template with every choice for its underscores, from one list each."""
    forms = [template]
    for choices in lists:
        forms = [form.replace("_", choice, 1) for form in forms for choice in choices]
    return forms


def in_c(**bodies):
    """A statement that defines these functions in a file of C."""
    text = "".join(map(function, bodies, bodies.values()))
    return f"__asm__({json.dumps(text)});\n"
