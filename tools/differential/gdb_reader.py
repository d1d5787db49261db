"""Runs inside gdb: stops at the points of points.json, and writes what it sees to gdb.json."""
import importlib
import json
from pathlib import Path
from typing import Any

gdb: Any = importlib.import_module("gdb")
UNAVAILABLE = {"unavailable": "in gdb"}


def indices(array: Any) -> range:
    first, last = array.range()
    return range(first, min(last + 1, first + 100))  # a bound that is not set may be anything


def scalar(value: Any, kind: Any, in_memory: bool) -> Any:
    if kind.code == gdb.TYPE_CODE_FLT:
        # The kernel cannot fetch the registers that hold the others.
        return float(value) if in_memory else UNAVAILABLE
    if kind.code == gdb.TYPE_CODE_STRING:
        if value.address is None or kind.sizeof > 1000:
            return UNAVAILABLE
        return bytes(gdb.selected_inferior().read_memory(value.address, kind.sizeof)).decode()
    if kind.code == gdb.TYPE_CODE_COMPLEX:
        parts = map(float, str(value).strip("()").split(","))
        return dict(zip(("real", "imag"), parts)) if in_memory else UNAVAILABLE
    if kind.code == gdb.TYPE_CODE_PTR:
        if gdb.current_language() == "fortran":
            return as_json(value.dereference(), True)
        if kind.target().unqualified().name != "char":
            return hex(int(value))
        return value.string(errors="replace") if int(value) else None
    if kind.code == gdb.TYPE_CODE_BOOL:
        return bool(value)
    if kind.code == gdb.TYPE_CODE_ENUM:
        return str(value).split("::")[-1]
    return int(str(value).split()[0], 0)  # int(value) cannot take 128 bits


def rust_struct(value: Any, kind: Any, in_memory: bool) -> Any:
    """Strings, collections and enums, as Rust's own printers for gdb take them apart."""
    names = [member.name for member in kind.fields()]
    if kind.name == "alloc::string::String":
        return bytes(as_json(value["vec"], in_memory)).decode(errors="replace")
    if names in (["data_ptr", "length"], ["buf", "len"]):
        pointer = value[names[0]]
        while pointer.type.code == gdb.TYPE_CODE_STRUCT:
            pointer = pointer[next(field for field in pointer.type.fields() if field.type.sizeof
                                   and field.name != "cap")]
        if names[0] == "buf":
            pointer = pointer.cast(kind.template_argument(0).pointer())
        items = [as_json(pointer[i], True) for i in range(min(int(value[names[1]]), 100))]
        return bytes(items).decode(errors="replace") if kind.name == "&str" else items
    fields = {member.name: as_json(value[member], in_memory) for member in kind.fields()
              if not member.artificial}
    if len(fields) == len(names):
        return fields
    # gdb has left only the tag and the variant that it chose, if it could read the tag at all.
    if len(fields) != 1 or value[kind.fields()[0]].is_optimized_out:
        return UNAVAILABLE
    [(name, data)] = fields.items()
    return name if not data else {name: data["__0"] if list(data) == ["__0"] else data}


def as_json(value: Any, in_memory: bool) -> Any:
    try:
        kind = value.type.strip_typedefs()
        if kind.code == gdb.TYPE_CODE_REF:
            return as_json(value.referenced_value(), False)
        in_memory = in_memory or value.address is not None
        if kind.code == gdb.TYPE_CODE_STRUCT and gdb.current_language() == "rust":
            return rust_struct(value, kind, in_memory)
        if kind.code == gdb.TYPE_CODE_STRUCT:
            return {member.name: as_json(value[member], in_memory) for member in kind.fields()}
        if kind.code == gdb.TYPE_CODE_ARRAY:
            return [as_json(value[i], in_memory) for i in indices(kind)]
        return UNAVAILABLE if value.is_optimized_out else scalar(value, kind, in_memory)
    except (gdb.error, ValueError, TypeError):
        return UNAVAILABLE


def read(key: str) -> Any:
    try:
        return as_json(gdb.parse_and_eval(key), False)
    except (gdb.error, KeyboardInterrupt):  # the latter after an internal error
        return UNAVAILABLE


def main() -> None:
    points = json.loads(Path("points.json").read_text())
    seen: list[list[dict[str, Any]]] = [[] for _ in points]

    class Stop(gdb.Breakpoint):  # type: ignore[misc]
        def stop(self) -> bool:
            seen[self.index].append({key: read(key) for key in points[self.index]["keys"]})
            return False

    for index, point in enumerate(points):
        Stop(point["where"], internal=True).index = index
    # gdb 13 fails an assertion on some arrays whose bounds are optimised out.
    for setting in ("quit no", "corefile no", "backtrace off"):
        gdb.execute(f"maintenance set internal-error {setting}")
    gdb.execute("continue" if gdb.selected_thread() else "run")
    Path("gdb.json").write_text(json.dumps(seen))


main()
