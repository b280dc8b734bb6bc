#include "server/worker/nvvm.h"

#include <nvvm.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/formats/nvvm_ir.h"
#include "server/formats/ptx.h"
#include "server/worker/console.h"
#include "server/worker/link_check.h"
#include "server/worker/shared_library.h"

namespace cujit::worker {
namespace {

#define CUJIT_NVVM_FUNCTIONS(X) \
  X(GetErrorString)             \
  X(CreateProgram)              \
  X(DestroyProgram)             \
  X(AddModuleToProgram)         \
  X(LazyAddModuleToProgram)     \
  X(CompileProgram)             \
  X(GetCompiledResultSize)      \
  X(GetCompiledResult)          \
  X(GetProgramLogSize)          \
  X(GetProgramLog)

class Nvvm : public Backend {
 public:
  absl::Status Load(const std::string& path) {
    CUJIT_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(path));
    absl::Status status;
#define CUJIT_REQUIRE(name) library.Require("nvvm" #name, api_.name, status);
    CUJIT_NVVM_FUNCTIONS(CUJIT_REQUIRE)
    build_id_ = library.BuildId();
    return status;
  }

  // libNVVM's own version call gives 2.0 in every release, so this reads the banner of some PTX.
  Library Describe(bool measure) override {
    Library library;
    library.set_build_id(build_id_);
    if (!measure) return library;
    const std::string ptx = Compile(Job(), {}, formats::IrKeeping({})).output();
    const std::vector<std::string_view> after = absl::StrSplit(ptx, "release ");
    library.set_version(formats::Version::Parse(after.back().substr(0, after.back().find(',')))
                            .value_or(formats::Version())
                            .Number());
    const absl::StatusOr<formats::Image> image = formats::ReadPtx(ptx);
    if (image.ok()) library.set_ptx(image->ptx->Number());
    return library;
  }

  JobResult Run(const Job& job) override {
    std::vector<const char*> flags = CStrings(job.flags());
    JobResult ptx = Compile(job, flags, "");
    if (job.output() != v1::KIND_LTOIR || !ptx.error().empty()) return ptx;

    // An LTO link silently drops a kernel that is not in @llvm.used, so the others are put there.
    std::vector<std::string> kernels;
    for (const formats::Symbol& symbol : formats::PtxSymbols(ptx.output())) {
      const auto keeps = [&](const JobInput& input) {
        return formats::IrKeeps(input.data(), symbol.name);
      };
      if (symbol.type == formats::Symbol::kKernel && symbol.binding != formats::Symbol::kLocal &&
          std::ranges::none_of(job.inputs(), keeps)) {
        kernels.push_back(symbol.name);
      }
    }
    flags.push_back("-gen-lto");
    return Compile(job, flags, kernels.empty() ? "" : formats::IrKeeping(kernels));
  }

 private:
  JobResult Compile(const Job& job, std::vector<const char*> flags,
                    const std::string& last_module) const {
    const bool text = flags.empty() || std::string_view(flags.back()) != "-gen-lto";
    nvvmProgram program = nullptr;
    nvvmResult code = api_.CreateProgram(&program);
    const absl::Cleanup destroy = [&] { api_.DestroyProgram(&program); };
    for (const JobInput& input : job.inputs()) {
      auto* add = input.library() ? api_.LazyAddModuleToProgram : api_.AddModuleToProgram;
      if (code == NVVM_SUCCESS)
        code = add(program, input.data().data(), input.data().size(), input.name().c_str());
    }
    if (code == NVVM_SUCCESS && !last_module.empty()) {
      code = api_.AddModuleToProgram(program, last_module.data(), last_module.size(), "kept");
    }
    if (code == NVVM_SUCCESS)
      code = api_.CompileProgram(program, static_cast<int>(flags.size()), flags.data());

    JobResult result;
    result.set_result_code(code);
    result.set_log(Fetch(program, api_.GetProgramLogSize, api_.GetProgramLog, /*text=*/true));
    if (code == NVVM_SUCCESS)
      result.set_output(Fetch(program, api_.GetCompiledResultSize, api_.GetCompiledResult, text));
    if (result.output().empty()) {
      result.set_error(absl::StrCat(job.inputs().empty() ? "IR" : job.inputs(0).name(),
                                    " does not compile (", api_.GetErrorString(code), ")"));
      result.mutable_log()->append(TakeConsole());
      result.set_retire(true);
    }
    return result;
  }

  struct {
#define CUJIT_DECLARE(name) \
  decltype(&nvvm##name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
    CUJIT_NVVM_FUNCTIONS(CUJIT_DECLARE)
  } api_;
  std::string build_id_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> LoadNvvm(const std::string& path) {
  auto backend = std::make_unique<Nvvm>();
  CUJIT_RETURN_IF_ERROR(backend->Load(path));
  return backend;
}

}  // namespace cujit::worker
