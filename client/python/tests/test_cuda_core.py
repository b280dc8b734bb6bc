"""cuda.core's objects go in and come out, and cuda.core itself is the oracle."""

import dataclasses
import sys

import cujit
import pytest
from cuda.core import Linker, LinkerOptions, ObjectCode, Program, ProgramOptions
from support import CALLEE, CALLER, SM90, TEMPLATE, kernel

MODULE = """
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"
%s
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
"""


@pytest.mark.parametrize("theirs", [ProgramOptions, LinkerOptions])
def test_options_has_every_field_of_cuda_cores(theirs):
    assert set(theirs.__dataclass_fields__) <= set(cujit.Options.__dataclass_fields__)


@pytest.mark.parametrize("output", ["cubin", "ptx"])
def test_program_options_give_what_cuda_core_gives(client, output):
    options = ProgramOptions(
        arch="sm_90",
        name="fill.cu",
        std="c++20",
        define_macro=("SIZE", "3"),
        use_fast_math=True,
        max_register_count=32 if output == "cubin" else None,
        diag_suppress=177,
        debug=False,
    )
    source = f"static_assert(SIZE == 3);\n{TEMPLATE}"
    theirs = Program(source, "c++", options).compile("cubin", name_expressions=["fill<3>"])
    result = client.compile(source, options, output=output, name_expressions=["fill<3>"])
    ours = result.to_object_code()
    assert isinstance(ours, ObjectCode)
    assert (ours.code_type, ours.name) == (output, theirs.name)
    assert ours.symbol_mapping == theirs.symbol_mapping
    assert ours.code == (theirs.code if output == "cubin" else result.binary)


def test_linker_options_and_object_codes_give_what_cuda_core_gives(client):
    to_ltoir = ProgramOptions(arch="sm_90", link_time_optimization=True)
    parts = [
        Program(CALLER, "c++", to_ltoir).compile("ltoir"),
        client.compile(CALLEE, to_ltoir, output="ltoir").to_object_code(),
    ]
    options = LinkerOptions(arch="sm_90", link_time_optimization=True, max_register_count=32)
    theirs = Linker(*parts, options=options).link("cubin")
    ours = client.link(parts, options)
    assert (ours.binary, ours.name) == (theirs.code, theirs.name)


def test_an_object_code_may_name_a_file_and_bring_lowered_names(client, tmp_path):
    made = client.compile(TEMPLATE, SM90, output="ptx", name_expressions=["fill<4>"])
    (tmp_path / "fill.ptx").write_bytes(made.binary)
    code = ObjectCode.from_ptx(str(tmp_path / "fill.ptx"), symbol_mapping=made.lowered_names)
    assert client.link([code], SM90).lowered_names == made.lowered_names


def test_a_fetched_artifact_is_an_object_code_too(client):
    made = client.compile(kernel(4), SM90)
    assert client.fetch(made.digest).to_object_code().code == made.binary


def test_extra_sources_are_pairs(client):
    main = MODULE % "declare i32 @g()\ndefine i32 @f() {\n%x = call i32 @g()\nret i32 %x\n}"
    extra = MODULE % "define i32 @g() {\nret i32 4242\n}"
    options = ProgramOptions(arch="sm_90", extra_sources=[("extra", extra)])
    result = client.compile(main, options, output="ptx")
    assert result.backend == "nvvm" and b"4242" in result.binary


def test_time_goes_to_the_log_and_never_to_a_file(client):
    assert "phase" in client.compile(kernel(6), ProgramOptions(arch="sm_90", time="-")).log
    with pytest.raises(cujit.RequestError, match="write a file"):
        client.compile(kernel(6), ProgramOptions(arch="sm_90", time="times.csv"))


def test_a_field_of_a_later_cuda_core_is_refused_only_when_set(client):
    @dataclasses.dataclass
    class Later(ProgramOptions):
        warp_drive: bool | None = None

    assert client.compile(kernel(4), Later(arch="sm_90")).kind == "cubin"
    with pytest.raises(cujit.RequestError, match="warp_drive"):
        client.compile(kernel(4), Later(arch="sm_90", warp_drive=True))


def test_without_cuda_core_the_error_names_the_package(client, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.core", None)
    with pytest.raises(ImportError, match="cuda-core"):
        client.compile(kernel(4), SM90).to_object_code()
