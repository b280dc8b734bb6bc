"""Makes an install meet the manylinux_2_28 policy, in place.

usage: manylinux.py PATCHELF NM INSTALL

The policy expects libstdc++, libgcc_s and libz to be the system's, and so limits which of their
symbol versions a file may require. The install brings its own, newer ones. Two changes say so:

1. They get private file names, which no library of the system can stand in for. Their SONAMEs stay,
   so a compiler of NVIDIA's that asks for libstdc++.so.6 shares the copy that is already loaded.
2. Files stop requiring the versions of libstdc++ that the policy does not know. Such a requirement
   guards against too old a library, and the private name makes sure that ours is loaded. It also
   chooses among a symbol's definitions, so this fails if the loader would choose another one
   without it.

What the files require of glibc stays as it is.
"""

import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

LIBSTDCXX = "libstdc++.so.6"
PRIVATE_NAMES = {
    LIBSTDCXX: "libstdc++-cujit.so.6",
    "libgcc_s.so.1": "libgcc_s-cujit.so.1",
    "libz.so.1": "libz-cujit.so.1",
}
NEWEST_IN_POLICY = {"GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11)}
FIRST_VERSION = "GLIBCXX_3.4"

# From <elf.h>, for x86-64.
SHT_GNU_VERNEED, SHT_GNU_VERSYM = 0x6FFFFFFE, 0x6FFFFFFF
VER_NDX_GLOBAL = 1
SECTION_TABLE = struct.Struct("<40xQ12xH")  # e_shoff, e_shnum
SHDR = struct.Struct("<4xI16xQQI20x")  # sh_type, sh_offset, sh_size, sh_link
VERNEED = struct.Struct("<HHIII")  # vn_version, vn_cnt, vn_file, vn_aux, vn_next
VERNAUX = struct.Struct("<IHHII")


class Section(NamedTuple):
    kind: int
    offset: int
    size: int
    link: int


class Requirement(NamedTuple):
    """An Elf64_Vernaux: one version that a file requires of a library."""

    name_hash: int
    flags: int
    number: int  # What the file's symbols call it.
    name: int
    step: int  # The distance to the next one.


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def is_too_new(version: str) -> bool:
    family, _, number = version.partition("_")
    return number[0].isdigit() and tuple(map(int, number.split("."))) > NEWEST_IN_POLICY[family]


def versioned_symbols(nm: str, file: Path, *flags: str) -> Iterator[tuple[str, str, bool]]:
    """Yields each symbol's name, its version, and whether that is its default version."""
    for symbol in output_of(nm, "--dynamic", "--just-symbols", *flags, file).split():
        name, _, version = symbol.partition("@")
        if version:
            yield name, version.lstrip("@"), version.startswith("@")


def loaders_choices(nm: str, library: Path) -> dict[str, str]:
    """Returns the version of each symbol that glibc binds a reference without a version to.

    That is the library's first version if the symbol has it, and otherwise the symbol's default.
    """
    symbols = list(versioned_symbols(nm, library, "--defined-only"))
    defaults = {name: version for name, version, is_default in symbols if is_default}
    return defaults | {name: version for name, version, _ in symbols if version == FIRST_VERSION}


def drop_new_versions(image: bytearray) -> set[str]:
    """Removes an ELF file's requirements of libstdc++ that are too new, and returns their names."""
    table, count = SECTION_TABLE.unpack_from(image)
    sections = [Section(*SHDR.unpack_from(image, table + i * SHDR.size)) for i in range(count)]
    by_kind = {section.kind: section for section in sections}
    if SHT_GNU_VERNEED not in by_kind:
        return set()
    needs, symbols = by_kind[SHT_GNU_VERNEED], by_kind[SHT_GNU_VERSYM]

    def string(offset: int) -> str:
        start = sections[needs.link].offset + offset
        return image[start : image.index(0, start)].decode()

    # The section is a linked list of libraries, each with a linked list of versions.
    place = needs.offset
    while True:
        revision, count, library, first, step = VERNEED.unpack_from(image, place)
        if string(library) == LIBSTDCXX:
            break
        if step == 0:
            return set()
        place += step
    required: dict[int, Requirement] = {}
    at = place + first
    for _ in range(count):
        required[at] = Requirement(*VERNAUX.unpack_from(image, at))
        at += required[at].step

    dropped = {r.number: string(r.name) for r in required.values() if is_too_new(string(r.name))}
    kept = [at for at, requirement in required.items() if requirement.number not in dropped]
    if not kept:
        raise ValueError("it requires only new versions, and the loader takes no empty list")
    VERNEED.pack_into(image, place, revision, len(kept), library, kept[0] - place, step)
    for at, following in zip(kept, [*kept[1:], kept[-1]]):
        VERNAUX.pack_into(image, at, *required[at]._replace(step=following - at))

    numbers = memoryview(image)[symbols.offset : symbols.offset + symbols.size].cast("H")
    for i, number in enumerate(numbers):
        if number in dropped:
            numbers[i] = VER_NDX_GLOBAL
    return set(dropped.values())


def convert(patchelf: str, nm: str, file: Path, choices: dict[str, str]) -> None:
    """Makes both changes to one file, if it is a program or a library."""
    image = bytearray(file.read_bytes())
    if not image.startswith(b"\x7fELF"):
        return
    if dropped := drop_new_versions(image):
        for name, version, _ in versioned_symbols(nm, file):
            if version in dropped and choices.get(name) != version:
                raise ValueError(f"without its version, {name}@{version} would be another symbol")
        file.write_bytes(image)
    renames = [word for pair in PRIVATE_NAMES.items() for word in ("--replace-needed", *pair)]
    output_of(patchelf, *renames, file)


def main(patchelf: str, nm: str, install: Path) -> None:
    libraries = install / "lib/cujit"
    choices = loaders_choices(nm, libraries / LIBSTDCXX)
    for file in filter(Path.is_file, sorted(install.rglob("*"))):
        try:
            convert(patchelf, nm, file, choices)
        except ValueError as error:
            sys.exit(f"{file.relative_to(install)} cannot go into a manylinux_2_28 wheel: {error}")
    for library in sorted(libraries.iterdir()):
        if library.name in PRIVATE_NAMES:
            library.rename(libraries / PRIVATE_NAMES[library.name])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
