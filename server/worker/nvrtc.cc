#include "server/worker/nvrtc.h"

#include <nvrtc.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "server/formats/image.h"
#include "server/worker/console.h"
#include "server/worker/pch_heap.h"
#include "server/worker/shared_library.h"

namespace cujit::worker {
namespace {

#define CUJIT_NVRTC_FUNCTIONS(X) \
  X(Version)                     \
  X(GetErrorString)              \
  X(GetNumSupportedArchs)        \
  X(GetSupportedArchs)           \
  X(CreateProgram)               \
  X(DestroyProgram)              \
  X(AddNameExpression)           \
  X(CompileProgram)              \
  X(GetLoweredName)              \
  X(GetProgramLogSize)           \
  X(GetProgramLog)               \
  X(GetCUBINSize)                \
  X(GetCUBIN)                    \
  X(GetPTXSize)                  \
  X(GetPTX)                      \
  X(GetLTOIRSize)                \
  X(GetLTOIR)

class Nvrtc : public Backend {
 public:
  absl::Status Load(const std::string& path) {
    CUJIT_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(path));
    absl::Status status;
#define CUJIT_REQUIRE(name) library.Require("nvrtc" #name, api_.name, status);
    CUJIT_NVRTC_FUNCTIONS(CUJIT_REQUIRE)
    CUJIT_RETURN_IF_ERROR(status);
    api_.Version(&version_.major, &version_.minor);
    absl::Status newer;  // Not every release has these.
    library.Require("nvrtcSetPCHHeapSize", set_pch_heap_size_, newer);
    library.Require("nvrtcGetTileIRSize", get_tile_ir_size_, newer);

    // NVRTC opens its builtins by bare name, and would take another toolkit's from the loader's
    // cache. One that is already loaded wins.
    CUJIT_ASSIGN_OR_RETURN(
        const SharedLibrary builtins,
        SharedLibrary::Open(absl::StrCat(path.substr(0, path.rfind('/')), "/libnvrtc-builtins.so.",
                                         version_.Text())));
    build_id_ = absl::StrCat(library.BuildId(), "+", builtins.BuildId());
    return absl::OkStatus();
  }

  Library Describe(bool /*measure*/) override {
    Library library;
    library.set_build_id(build_id_);
    library.set_version(version_.Number());
    int count = 0;
    api_.GetNumSupportedArchs(&count);
    library.mutable_sms()->Resize(count, 0);
    api_.GetSupportedArchs(library.mutable_sms()->mutable_data());
    return library;
  }

  JobResult Run(const Job& job) override {
    const JobInput& source = job.inputs(0);
    nvrtcProgram program = nullptr;
    const absl::Cleanup destroy = [&] { api_.DestroyProgram(&program); };
    nvrtcResult code = Compile(job, program);

    JobResult result;
    // The assembler's part of a log ends in a NUL of its own, which a verbatim log keeps.
    const bool verbatim = job.output() == v1::KIND_UNSPECIFIED;
    result.set_log(Fetch(program, api_.GetProgramLogSize, api_.GetProgramLog, /*text=*/!verbatim));
    if (verbatim && !result.log().empty()) result.mutable_log()->pop_back();
    for (const std::string& expression : source.name_expressions()) {
      const char* symbol = nullptr;
      if (code == NVRTC_SUCCESS) code = api_.GetLoweredName(program, expression.c_str(), &symbol);
      if (code == NVRTC_SUCCESS) result.add_lowered_names(symbol);
    }
    result.set_result_code(code);
    if (code != NVRTC_SUCCESS) {
      result.set_error(
          absl::StrCat(source.name(), " does not compile (", api_.GetErrorString(code), ")"));
      result.mutable_log()->append(TakeConsole());
      result.set_retire(code != NVRTC_ERROR_COMPILATION);
      return result;
    }
    if (job.pch() != PCH_ROLE_UNSPECIFIED) TakePchLine(job, result);
    if (verbatim) return WithAllOutputs(program, std::move(result));
    result.set_output(Output(program, job.output()));
    if (result.output().empty()) {
      result.set_error(absl::StrCat("with these flags, NVRTC's output for ", source.name(),
                                    " is not ", formats::Describe(job.output())));
    }
    return result;
  }

 private:
  // That line is the only sign that the header was not passed over.
  static void TakePchLine(const Job& job, JobResult& result) {
    const std::string line = absl::StrCat(
        "\"", job.inputs(0).name(), "\": ", job.pch() == PCH_ROLE_CREATE ? "creating" : "using",
        " precompiled header file \"", kPchPath, "\"\n");
    result.set_pch_done(absl::StrReplaceAll({{line, ""}}, result.mutable_log()) == 1);
  }

  JobResult WithAllOutputs(nvrtcProgram program, JobResult result) const {
    const std::string cubin = Output(program, v1::KIND_CUBIN);
    const std::string ltoir = Output(program, v1::KIND_LTOIR);
    const std::string ptx = Output(program, v1::KIND_PTX);
    size_t tile_ir_size = 0;
    if (get_tile_ir_size_ != nullptr) get_tile_ir_size_(program, &tile_ir_size);
    if (ltoir.empty() == ptx.empty() || (!ltoir.empty() && !cubin.empty()) || tile_ir_size > 0 ||
        !TakeConsole().empty()) {
      result.set_error("with these flags NVRTC gives what a reply cannot hold");
    }
    result.set_output(!cubin.empty() ? cubin : !ltoir.empty() ? ltoir : ptx);
    if (!cubin.empty()) result.set_ptx(ptx);
    return result;
  }

  nvrtcResult Compile(const Job& job, nvrtcProgram& program) {
    const JobInput& source = job.inputs(0);
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const v1::Header& header : source.headers()) {
      names.push_back(header.name().c_str());
      texts.push_back(header.data().c_str());
    }
    nvrtcResult code = api_.CreateProgram(&program, source.data().c_str(), source.name().c_str(),
                                          source.headers_size(), texts.data(), names.data());
    for (const std::string& expression : source.name_expressions()) {
      if (code == NVRTC_SUCCESS) code = api_.AddNameExpression(program, expression.c_str());
    }
    if (code != NVRTC_SUCCESS) return code;
    std::vector<const char*> flags = CStrings(job.flags());
    if (version_.Number() >= kFirstVersionWithCache) flags.insert(flags.begin(), "--no-cache");
    const std::string pch_flag =
        absl::StrCat(job.pch() == PCH_ROLE_CREATE ? "--create-pch=" : "--use-pch=", kPchPath);
    if (job.pch() != PCH_ROLE_UNSPECIFIED) {
      if (auto* set_size = std::exchange(set_pch_heap_size_, nullptr)) set_size(kPchHeapSize);
      // Instantiated early, templates come out in another order, and before a kernel can add to
      // them.
      flags.insert(flags.begin(), {pch_flag.c_str(), "--instantiate-templates-in-pch=false"});
    }
    return api_.CompileProgram(program, static_cast<int>(flags.size()), flags.data());
  }

  std::string Output(nvrtcProgram program, v1::Kind kind) const {
    if (kind == v1::KIND_PTX) return Fetch(program, api_.GetPTXSize, api_.GetPTX, /*text=*/true);
    if (kind == v1::KIND_LTOIR)
      return Fetch(program, api_.GetLTOIRSize, api_.GetLTOIR, /*text=*/false);
    return Fetch(program, api_.GetCUBINSize, api_.GetCUBIN, /*text=*/false);
  }

  struct {
#define CUJIT_DECLARE(name) \
  decltype(&nvrtc##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
    CUJIT_NVRTC_FUNCTIONS(CUJIT_DECLARE)
  } api_;
  decltype(&nvrtcSetPCHHeapSize) set_pch_heap_size_ = nullptr;  // Null once it has been called.
  decltype(&nvrtcGetCUBINSize) get_tile_ir_size_ = nullptr;
  formats::Version version_;
  std::string build_id_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> LoadNvrtc(const std::string& path) {
  auto backend = std::make_unique<Nvrtc>();
  CUJIT_RETURN_IF_ERROR(backend->Load(path));
  return backend;
}

}  // namespace cujit::worker
