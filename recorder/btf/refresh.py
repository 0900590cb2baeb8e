#!/usr/bin/env python3
"""Stores the part of a kernel's BTF that lookups.txt asks about, and the answers. See README.md.

Usage: refresh.py VERSION|running...

Only bpftool reads the kernel's BTF, so the answers owe nothing to the recorder's parser.
"""

import json
import os
import shutil
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

Type = dict[str, Any]

HERE = Path(__file__).resolve().parent
BTF_PATH = "/sys/kernel/btf/vmlinux"
ANONYMOUS = "(anon)"
ALIASES = {"TYPEDEF", "VOLATILE", "CONST", "RESTRICT", "TYPE_TAG"}
# In the order of BTF_KIND_*:
# https://github.com/gregkh/linux/blob/v6.12.122/include/uapi/linux/btf.h#L60-L79
KINDS = [
    *("UNKN", "INT", "PTR", "ARRAY", "STRUCT", "UNION", "ENUM", "FWD", "TYPEDEF", "VOLATILE", "CONST"),
    *("RESTRICT", "FUNC", "FUNC_PROTO", "VAR", "DATASEC", "FLOAT", "DECL_TAG", "TYPE_TAG", "ENUM64"),
]
INT_ENCODINGS = {"(none)": 0, "SIGNED": 1, "CHAR": 2, "BOOL": 4}
LINKAGES = {"static": 0, "global": 1, "extern": 2}


class Btf:
    """The types in a file, as bpftool dumps them."""

    def __init__(self, path: Path) -> None:
        bpftool = shutil.which("bpftool") or "/usr/sbin/bpftool"
        dump = subprocess.check_output([bpftool, "--json", "btf", "dump", "file", path])
        self.types: dict[int, Type] = {found["id"]: found for found in json.loads(dump)["types"]}
        self.named: dict[tuple[str, str], list[Type]] = {}
        for found in self.types.values():
            self.named.setdefault((found["kind"], found["name"]), []).append(found)

    def resolve(self, type_id: int) -> Type:
        found: Type = self.types[type_id] if type_id else {"kind": "VOID", "name": "void"}
        return self.resolve(found["type_id"]) if found["kind"] in ALIASES else found

    def size(self, found: Type) -> int:
        if found["kind"] == "ARRAY":
            return int(found["nr_elems"]) * self.size(self.resolve(found["type_id"]))
        return 8 if found["kind"] == "PTR" else int(found["size"])

    def member(self, inside: Type, path: list[str]) -> Type | None:
        """The member at a path, with its offset from the start of `inside`."""
        for member in inside.get("members", []):
            name, _, index = path[0].removesuffix("]").partition("[")
            if member["name"] not in (ANONYMOUS, name):
                continue
            rest = path if member["name"] == ANONYMOUS else path[1:]
            if index and not rest:
                element = self.resolve(member["type_id"])["type_id"]
                bits = 8 * int(index) * self.size(self.resolve(element))
                return {"type_id": element, "bits_offset": member["bits_offset"] + bits}
            if not rest:
                return dict(member)
            if inner := self.member(self.resolve(member["type_id"]), rest):
                return inner | {"bits_offset": inner["bits_offset"] + member["bits_offset"]}
        return None

    def parameters(self, prototype: int) -> list[str]:
        found = [self.resolve(parameter["type_id"]) for parameter in self.resolve(prototype)["params"]]
        return [
            "*" + self.resolve(each["type_id"])["name"].replace(ANONYMOUS, "")
            if each["kind"] == "PTR"
            else str(self.size(each))
            for each in found
        ]

    def roots(self, lookup: str) -> list[Type]:
        """The types at which a lookup starts. Several may have one name."""
        verb, name, *_ = lookup.split()
        if verb == "enumerators":
            enums = (found for found in self.types.values() if found["kind"] == "ENUM")
            return [found for found in enums if any(v["name"].startswith(name) for v in found["values"])]
        other = {"tracepoint": ("TYPEDEF", f"btf_trace_{name}"), "function": ("FUNC", name)}
        return self.named.get(other.get(verb, ("STRUCT", name)), [])

    def answer(self, lookup: str) -> str:
        roots = self.roots(lookup)
        if not roots:
            return "absent"
        match lookup.split():
            case ["size", _]:
                return str(roots[0]["size"])
            case ["field" | "bit" as verb, _, path]:
                found = next(filter(None, (self.member(root, path.split(".")) for root in roots)), None)
                if not found:
                    return "absent"
                if verb == "bit":
                    return str(found["bits_offset"])
                return f"{found['bits_offset'] // 8} {self.size(self.resolve(found['type_id']))}"
            case ["tracepoint", _]:
                return f"({' '.join(self.parameters(self.resolve(roots[0]['id'])['type_id'])[1:])})"
            case ["function", _]:
                return f"({' '.join(self.parameters(roots[0]['type_id']))})"
            case ["enumerators", prefix]:
                values = (v for root in roots for v in root["values"] if v["name"].startswith(prefix))
                return " ".join(sorted(f"{v['name']}={v['val'] % 2**32}" for v in values))
        sys.exit(f"lookups.txt: cannot understand {lookup!r}")


def reduce(btf: Btf, roots: list[Type]) -> list[Type]:
    """The types that the roots reach, in their old order.

    A struct that only pointers lead to becomes a forward declaration.
    """
    seen: set[tuple[int, bool]] = set()
    pending = [(root["id"], True) for root in roots]
    while pending:
        type_id, is_whole = entry = pending.pop()
        if type_id == 0 or entry in seen:
            continue
        seen.add(entry)
        found = btf.types[type_id]
        parts = found.get("params", []) + (found.get("members", []) if is_whole else [])
        ids = [found.get(key, 0) for key in ("type_id", "index_type_id", "ret_type_id")]
        ids += [part["type_id"] for part in parts]
        needs_sizes = found["kind"] == "FUNC_PROTO" or (is_whole and found["kind"] != "PTR")
        pending += [(each, needs_sizes) for each in ids]
    kept = []
    for type_id in sorted({type_id for type_id, _ in seen}):
        found = btf.types[type_id]
        if "members" in found and (type_id, True) not in seen:
            found = {"id": type_id, "kind": "FWD", "name": found["name"], "fwd_kind": found["kind"].lower()}
        kept.append(found)
    return kept


def encode(types: list[Type]) -> bytes:
    ids = {0: 0} | {found["id"]: index + 1 for index, found in enumerate(types)}
    strings, offsets = bytearray(b"\0"), {ANONYMOUS: 0}

    def name(of: Type) -> int:
        if of["name"] not in offsets:
            offsets[of["name"]] = len(strings)
            strings.extend(of["name"].encode() + b"\0")
        return offsets[of["name"]]

    words: list[int] = []
    for found in types:
        flag = found.get("fwd_kind") == "union"
        count = LINKAGES[found["linkage"]] if found["kind"] == "FUNC" else found.get("vlen", 0)
        size_or_type = found.get("size", ids[found.get("type_id", found.get("ret_type_id", 0))])
        items: list[int] = []
        match found["kind"]:
            case "INT":
                encoding = INT_ENCODINGS[found["encoding"]]
                items = [encoding << 24 | found["bits_offset"] << 16 | found["nr_bits"]]
            case "ARRAY":
                items = [size_or_type, ids[found["index_type_id"]], found["nr_elems"]]
                size_or_type = 0
            case "STRUCT" | "UNION":
                for member in found["members"]:
                    width = member.get("bitfield_size", 0)
                    flag |= width > 0
                    items += [name(member), ids[member["type_id"]], width << 24 | member["bits_offset"]]
            case "ENUM" | "ENUM64":
                flag = found["encoding"] == "SIGNED"
                for value in found["values"]:
                    high = [value["val"] >> 32] if found["kind"] == "ENUM64" else []
                    items += [name(value), value["val"], *high]
            case "FUNC_PROTO":
                for parameter in found["params"]:
                    items += [name(parameter), ids[parameter["type_id"]]]
        words += [name(found), flag << 31 | KINDS.index(found["kind"]) << 24 | count, size_or_type, *items]
    body = struct.pack(f"<{len(words)}I", *(word % 2**32 for word in words))
    header = struct.pack("<HBB5I", 0xEB9F, 1, 0, 24, 0, len(body), len(body), len(strings))
    return header + body + bytes(strings)


def read_kernel(version: str) -> tuple[str, Btf]:
    """Returns the kernel's release and its BTF."""
    if version == "running":
        return os.uname().release, Btf(Path(BTF_PATH))
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "copy.sh").write_text(f"cp {BTF_PATH} vmlinux && uname -r >release\n")
        subprocess.run([HERE.parent.parent / "tests/guest", version, folder, "copy.sh"], check=True)
        return (folder / "release").read_text().strip(), Btf(folder / "vmlinux")


def refresh(release: str, btf: Btf) -> None:
    lookups = (HERE / "lookups.txt").read_text().splitlines()
    version = ".".join(release.split(".")[:2]) + ("-arm64" if release.endswith("arm64") else "")
    stored = HERE / f"{version}.btf"
    stored.write_bytes(encode(reduce(btf, [root for lookup in lookups for root in btf.roots(lookup)])))
    answers = [f"{lookup}: {btf.answer(lookup)}\n" for lookup in lookups]
    reduced = Btf(stored)
    if answers != [f"{lookup}: {reduced.answer(lookup)}\n" for lookup in lookups]:
        sys.exit(f"{stored} does not give the answers that the whole BTF gives")
    (HERE / f"{version}.txt").write_text("".join([f"# Linux {release}, by refresh.py\n", *answers]))


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        refresh(*read_kernel(argument))
