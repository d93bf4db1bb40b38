"""interpret.py PTX KCNO: calls each `case_N` with N on one thread, and prints the counts as the program would.

It knows just the instructions that generate.py's sources compile to, and fails on any other.
"""

import collections
import json
import operator
import re
import sys

COMPARISONS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
ARITHMETIC = {"and": "and_", "or": "or_", "shl": "lshift", "shr": "rshift"}
counts, memory = collections.Counter(), {}


def functions_in(ptx):
    ptx = re.sub(r"\{ \.reg \.b32 %kc_lanes.*%kc_address\+(\d+)\].*", r"probe \1;", ptx)
    ptx = re.sub(r"//.*|^\s*\.loc\s.*", "", ptx, flags=re.MULTILINE)
    ptx, found = ptx.replace("{ trap; }", "{\n}"), {}
    for name, body in re.findall(r"\.func\s+(?:\([^)]*\))?\s*([\w$]+)\s*\([^)]*\)\s*\{(.*?)\n\}", ptx, re.DOTALL):
        statements = re.sub(r"[{}]", "", re.sub(r"(\$L\w+):", r"label \1;", body)).split(";")
        found[name] = [re.findall(r"[^\s,()\[\]]+", text) for text in statements if text.strip()]
    return found


def as_type(value, kind):
    bits = 1 if kind == "pred" else int(kind[1:])
    value %= 1 << bits
    return value - (1 << bits) if kind[0] == "s" and value >> (bits - 1) else value


def call(name, arguments, stack):
    code, at = functions[name], 0
    values = {f"{name}_param_{number}": value for number, value in enumerate(arguments)}

    def read(word):
        if word.startswith("__local_depot"):
            return stack
        return values.get(word, 0) if word[0] == "%" else int(word, 0)

    def place(word, space):
        base, _, offset = word.partition("+")
        return (values, base) if "param" in space else (memory, read(base) + int(offset or 0))

    while True:
        words, at = code[at], at + 1
        if words[0][0] == "@":
            if bool(read(words[0].lstrip("@!"))) == ("!" in words[0]):
                continue
            words = words[1:]
        (operation, *kinds), operands = words[0].split("."), words[1:]
        if operation in ("", "label"):
            pass
        elif operation == "probe":
            counts[int(operands[0]) // 8] += 1
        elif operation == "ret":
            return values.get("func_retval0")
        elif operation == "bra":
            at = code.index(["label", operands[0]])
        elif operation == "brx":
            table = code[code.index(["label", operands[1]]) + 1]
            at = code.index(["label", table[1 + read(operands[0])]])
        elif operation == "call":
            callee, *given = operands[operands[0] == "retval0" :]
            values["retval0"] = call(callee, [values[word] for word in given], stack + 4096)
        elif operation == "st":
            where, key = place(operands[0], kinds)
            where[key] = as_type(read(operands[1]), kinds[-1])
        elif operation == "ld":
            where, key = place(operands[1], kinds)
            values[operands[0]] = where[key]
        else:
            values[operands[0]] = compute(operation, kinds, [as_type(read(word), kinds[-1]) for word in operands[1:]])


def compute(operation, kinds, inputs):
    if operation in ("mov", "cvt", "cvta"):
        return inputs[0]
    if operation == "selp":
        return inputs[0] if inputs[2] else inputs[1]
    if operation == "not":
        return as_type(~inputs[0], kinds[-1])
    if operation == "setp":
        return int(getattr(operator, COMPARISONS.get(kinds[0], kinds[0]))(*inputs))
    return as_type(getattr(operator, ARITHMETIC.get(operation, operation))(*inputs), kinds[-1])


with open(sys.argv[1]) as ptx_file, open(sys.argv[2]) as notes_file:
    functions, notes = functions_in(ptx_file.read()), json.load(notes_file)
for function in functions:
    if function.startswith("case_"):
        call(function, [int(function.removeprefix("case_"))], 4096)
pairs = " ".join(f"{counter}:{count}" for counter, count in sorted(counts.items()))
for text in ("open", f"counts {notes['modules'][0]['id']:x} {pairs}", "close"):
    print("kernel-cov", notes["kernel_cov"], notes["id"], text)
