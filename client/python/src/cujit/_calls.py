"""Each method's request, and how its reply is read. Shared by the blocking and asyncio clients."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar, cast

from cujit._api import Message, enum_word, v1
from cujit._disk import folder_is_absent
from cujit._environment import working_directory
from cujit._errors import CompileError
from cujit._inputs import Code, Format, Input, input_message
from cujit._options import AnyOptions, options_message
from cujit._reports import Capabilities, LibraryFile, LinkVerdict, report_of
from cujit._results import Artifact, Result
from cujit._values import log_text, name_text, to_choice, to_list, to_name, to_word

T = TypeVar("T")
Linker: TypeAlias = Literal["nvjitlink", "driver"]
Libraries: TypeAlias = str | Sequence[str]
LinkInputs: TypeAlias = Sequence[Code | Input]
PlannedInputs: TypeAlias = Sequence[Code | Input | Format]

_OUTPUTS = {"cubin": "KIND_CUBIN", "ptx": "KIND_PTX", "ltoir": "KIND_LTOIR"}
_FORMATS = {"ptx": "KIND_PTX", "ltoir": "KIND_LTOIR"}
_FORMS = {
    "archive": "KIND_ARCHIVE",
    "ltoir": "KIND_LTOIR",
    "nvvm_ir": "KIND_NVVM_IR",
    "bitcode": "KIND_NVVM_IR",
}
_LINKERS = {"nvjitlink": "BACKEND_NVJITLINK", "driver": "BACKEND_DRIVER"}


@dataclass(frozen=True)
class Call(Generic[T]):
    # A cujit.v1.LocalRequest.
    request: Message
    # Turns the method's own response message into the value or the exception.
    read: Callable[[Message], T]
    # The ToolkitChoice within `request`, if it has one.
    toolkit: Message = None


def _toolkit(name: object) -> Message:
    return v1.ToolkitChoice(name=b"" if name is None else to_name("toolkit", name))


def _library(text: object, form: object = None) -> Message:
    name, colon, suffix = to_word("a library", text).partition(":")
    if form is None and colon:
        form = suffix
    return v1.Library(name=name, form=0 if form is None else to_choice("form", form, _FORMS))


def _request(
    options: AnyOptions, output: object, libraries: object, linker: object, toolkit: object
) -> Message:
    return v1.CompileRequest(
        options=options_message(options),
        output=0 if output is None else to_choice("output", output, _OUTPUTS),
        libraries=[_library(library) for library in to_list(libraries)],
        linker=0 if linker is None else to_choice("linker", linker, _LINKERS),
        toolkit=_toolkit(toolkit),
        working_directory=working_directory(),
    )


def _add_link_inputs(request: Message, inputs: Sequence[object]) -> dict[str, str]:
    """Returns the lowered names that they bring."""
    lowered_names: dict[str, str] = {}
    for number, given in enumerate(inputs, 1):
        message = input_message(given, lowered_names)
        message.name = message.name or b"input%d" % number
        request.inputs.append(message)
    request.options.ClearField("name")  # As in cuda.core, it names only the result of a link.
    return lowered_names


def _build(request: Message, name: bytes, lowered_names: dict[str, str]) -> Call[Result]:
    for message in request.inputs:
        message.folder_absent = folder_is_absent(message.name)

    def read(response: Message) -> Result:
        reply = response.result
        if not reply.success:
            raise CompileError(log_text(reply.error), log_text(reply.log))
        own = {name_text(n.expression): name_text(n.symbol) for n in reply.lowered_names}
        words: dict[str, Any] = {f: enum_word(reply, f) for f in ("kind", "cache", "backend")}
        return Result(
            binary=reply.binary,
            digest=reply.digest,
            name=name_text(name),
            log=log_text(reply.log),
            lowered_names=lowered_names | own,
            **words,
        )

    outer = v1.LocalRequest(compile_with_files={"compile": request})
    return Call(outer, read, outer.compile_with_files.compile.toolkit)


def compile(
    source: Input, options: AnyOptions, output: object, libraries: object, toolkit: object
) -> Call[Result]:
    request = _request(options, output, libraries, None, toolkit)
    lowered_names: dict[str, str] = {}
    message = input_message(source, lowered_names)
    # A ProgramOptions that was given no name has this one, which must not hide a file's.
    named = request.options.name not in (b"", b"default_program")
    message.name = request.options.name if named else message.name or b"default_program"
    request.options.ClearField("name")
    request.inputs.append(message)
    return _build(request, message.name, lowered_names)


def link(
    inputs: object,
    options: AnyOptions,
    output: object,
    libraries: object,
    linker: object,
    toolkit: object,
) -> Call[Result]:
    request = _request(options, output, libraries, linker, toolkit)
    name = request.options.name or b"linked"
    return _build(request, name, _add_link_inputs(request, to_list(inputs)))


def can_link(
    inputs: object,
    options: AnyOptions,
    output: object,
    libraries: object,
    linker: object,
    toolkit: object,
) -> Call[LinkVerdict]:
    outer = v1.LocalRequest(
        can_link={"compile": _request(options, output, libraries, linker, toolkit)}
    )
    given = to_list(inputs)
    _add_link_inputs(outer.can_link.compile, [i for i in given if not isinstance(i, Format)])
    for planned in given:
        if isinstance(planned, Format):
            outer.can_link.formats.add(
                kind=to_choice("a Format's kind", planned.kind, _FORMATS),
                version=to_word("a Format's version", planned.version),
            )
    return Call(outer, report_of, outer.can_link.compile.toolkit)


def fetch(digest: object) -> Call[Artifact]:
    def read(reply: Message) -> Artifact:
        kind = cast(Any, enum_word(reply, "kind"))
        return Artifact(kind=kind, binary=reply.binary, digest=reply.digest)

    return Call(v1.LocalRequest(get_artifact={"digest": to_word("digest", digest)}), read)


def capabilities(toolkit: object) -> Call[Capabilities]:
    outer = v1.LocalRequest(get_capabilities={"toolkit": _toolkit(toolkit)})
    return Call(outer, report_of, outer.get_capabilities.toolkit)


def find_library(name: object, form: object, arch: object, toolkit: object) -> Call[LibraryFile]:
    request = v1.FindLibraryRequest(
        library=_library(name, form),
        arch="" if arch is None else to_word("arch", arch),
        toolkit=_toolkit(toolkit),
    )
    outer = v1.LocalRequest(find_library=request)
    return Call(outer, lambda reply: report_of(reply.file), outer.find_library.toolkit)
