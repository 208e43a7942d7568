"""Writes the archive format of a wheel."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import stat
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

NAME = "scope_profiler"


class Member(NamedTuple):
    name: str
    content: bytes
    is_executable: bool = False


def write_wheel(
    folder: str, version: str, tag: str, metadata: Iterable[Member], files: Iterable[Member]
) -> str:
    """Returns the wheel's name. The names of `metadata` are within its .dist-info."""
    info = f"{NAME}-{version}.dist-info"
    members = [*files]
    for member in *metadata, Member("WHEEL", _description(tag)):
        members.append(member._replace(name=f"{info}/{member.name}"))
    members.append(_record(f"{info}/RECORD", members))
    path = Path(folder, f"{NAME}-{version}-{tag}.whl")
    with zipfile.ZipFile(path, "w") as archive:
        for member in members:
            entry = zipfile.ZipInfo(member.name)
            entry.external_attr = (stat.S_IFREG | (0o755 if member.is_executable else 0o644)) << 16
            archive.writestr(entry, member.content, zipfile.ZIP_DEFLATED)
    return path.name


def _description(tag: str) -> bytes:
    is_pure = "true" if tag.endswith("-any") else "false"
    fields = {"Wheel-Version": "1.0", "Generator": NAME, "Root-Is-Purelib": is_pure, "Tag": tag}
    return "".join(f"{name}: {value}\n" for name, value in fields.items()).encode()


def _record(name: str, members: list[Member]) -> Member:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for member in members:
        digest = base64.urlsafe_b64encode(hashlib.sha256(member.content).digest()).rstrip(b"=")
        rows.writerow([member.name, f"sha256={digest.decode()}", len(member.content)])
    rows.writerow([name, "", ""])
    return Member(name, text.getvalue().encode())
