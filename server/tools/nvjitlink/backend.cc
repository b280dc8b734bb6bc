// nvJitLink: PTX, LTO-IR, cubins and their containers to one cubin or PTX, in a worker.

#include <algorithm>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/formats/ltoir.h"
#include "server/formats/ptx.h"
#include "server/tools/cuda/calls.h"
#include "server/tools/cuda/link_check.h"
#include "server/tools/nvjitlink/listing.h"
#include "server/tools/nvjitlink/replay.h"
#include "server/worker/console.h"
#include "server/worker/shared_library.h"

namespace cujit::tools::nvjitlink {
namespace {

using cuda::Call;
using worker::CStrings;
using worker::Fetch;
using worker::Library;
using worker::SharedLibrary;
using worker::TakeConsole;

nvJitLinkInputType TypeOf(v1::Kind kind) {
  switch (kind) {
    case v1::KIND_PTX:
      return NVJITLINK_INPUT_PTX;
    case v1::KIND_LTOIR:
      return NVJITLINK_INPUT_LTOIR;
    case v1::KIND_CUBIN:
      return NVJITLINK_INPUT_CUBIN;
    case v1::KIND_FATBIN:
      return NVJITLINK_INPUT_FATBIN;
    case v1::KIND_OBJECT:
      return NVJITLINK_INPUT_OBJECT;
    default:
      return NVJITLINK_INPUT_LIBRARY;
  }
}

// One link. After a failure the later calls do nothing: Complete would succeed without the input.
class Link {
 public:
  Link(const Api& api, std::vector<std::string> flags) : api_(api), flags_(std::move(flags)) {
    code_ = api.Open(handle_, CStrings(flags_));
  }
  ~Link() {
    if (handle_ != nullptr) api_.Destroy(&handle_);
  }

  // A std::string, because PTX is read up to its NUL whatever the size says.
  bool Add(v1::Kind kind, const std::string& data, const std::string& name) {
    const size_t size = data.size() + (kind == v1::KIND_PTX ? 1 : 0);
    if (ok()) code_ = api_.AddData(handle_, TypeOf(kind), data.c_str(), size, name.c_str());
    return ok();
  }
  void Complete() {
    if (ok()) code_ = api_.Complete(handle_);
  }

  bool ok() const { return code_ == NVJITLINK_SUCCESS; }
  int code() const { return code_; }
  std::string Errors() const {
    return Text(api_.GetErrorLogSize, api_.GetErrorLog) + TakeConsole();
  }
  std::string Notes() const { return Text(api_.GetInfoLogSize, api_.GetInfoLog); }
  std::string Output(v1::Kind kind) const {
    if (kind == v1::KIND_PTX) return Text(api_.GetLinkedPtxSize, api_.GetLinkedPtx);
    return Fetch(handle_, api_.GetLinkedCubinSize, api_.GetLinkedCubin, /*text=*/false);
  }

 private:
  std::string Text(decltype(Api::GetInfoLogSize) get_size, decltype(Api::GetInfoLog) get) const {
    return handle_ == nullptr ? "" : Fetch(handle_, get_size, get, /*text=*/true);
  }

  const Api& api_;
  const std::vector<std::string> flags_;  // nvJitLink does not promise to copy them.
  nvJitLinkHandle handle_ = nullptr;
  nvJitLinkResult code_;
};

class NvJitLink : public worker::Backend {
 public:
  explicit NvJitLink(Library nvrtc) : nvrtc_(std::move(nvrtc)) {}

  absl::Status Load(const std::string& path) {
    CUJIT_ASSIGN_OR_RETURN(const SharedLibrary library, SharedLibrary::Open(path));
    build_id_ = library.BuildId();
    return api_.Load(library);
  }

  Library Describe(bool measure) override {
    Library library;
    library.set_build_id(build_id_);
    library.set_version(api_.version.Number());
    if (measure) {
      MeasureTargets(library);
      library.set_ptx(NewestPtx().Number());
      const formats::LtoVersion lto = NewestLto();
      library.set_lto_container(lto.container);
      library.set_lto_ir(lto.ir);
      library.set_lto_debug(lto.debug);
    }
    return library;
  }

  worker::FileRules RulesFor(const v1::Action& action) const override {
    return cuda::CommonFileRules(action);
  }

  worker::Result Run(const worker::Job& job) override {
    if (cuda::HoldsCalls(job.action())) return replay_.Run(job.action());
    const Call call(job.action());
    worker::Result result;
    v1::Outcome& outcome = *result.mutable_outcome();
    if (AsksForListing(job.action())) {
      const auto symbols = SymbolsOfLto(call, cuda::DoubtfulLtoInputs(call));
      if (symbols) cuda::AddOutput(cuda::kCode, WriteListing(*symbols), outcome);
      result.set_retire(true);
      return result;
    }
    Link link(api_, call.flags);
    std::string failure = "nvJitLink refuses the options";
    for (const Call::Input& input : call.inputs) {
      if (link.ok()) failure = "nvJitLink refuses " + input.name;
      link.Add(input.kind, input.data, input.name);
    }
    if (link.ok()) failure = "the inputs do not link";
    link.Complete();

    const std::string errors = link.Errors();
    const std::string notes = link.Notes();
    outcome.set_result_code(link.code());
    outcome.set_log(errors + notes);
    if (link.ok()) {
      std::string code = link.Output(call.output);
      outcome.set_error(
          FindFalseSuccess(call, {errors, notes, code, DoubtfulSymbols(job.action(), call)}));
      if (outcome.error().empty()) cuda::AddOutput(cuda::kCode, std::move(code), outcome);
    } else {
      outcome.set_error(absl::StrCat(failure, " (nvJitLink error ", link.code(), ")"));
    }
    if (!outcome.error().empty())
      outcome.set_error(cuda::WithSymbolExplained(outcome.error(), errors));
    result.set_retire(!link.ok());  // Damaged input can leave its memory damaged.
    return result;
  }

 private:
  static constexpr int kProbeSm = 80;  // Every release so far has it.

  // With --force-device-c, which every release so far takes, LTO removes and hides nothing.
  std::optional<std::vector<formats::Symbol>> SymbolsOfLto(
      const Call& call, const std::vector<const Call::Input*>& inputs) const {
    if (inputs.empty()) return std::vector<formats::Symbol>();
    Link link(api_, {"-arch=" + call.arch, "-lto", "-ptx", "-O0", "-Xnvvm=--force-device-c"});
    for (const Call::Input* input : inputs) link.Add(input->kind, input->data, input->name);
    link.Complete();
    if (!link.ok()) return std::nullopt;
    return formats::PtxSymbols(link.Output(v1::KIND_PTX));
  }

  std::vector<formats::Symbol> DoubtfulSymbols(const v1::Action& action, const Call& call) const {
    std::vector<formats::Symbol> symbols;
    std::vector<const Call::Input*> unlisted;
    for (const Call::Input* input : cuda::DoubtfulLtoInputs(call)) {
      if (!ReadListing(action.inputs(static_cast<int>(input - call.inputs.data())), symbols))
        unlisted.push_back(input);
    }
    if (auto more = SymbolsOfLto(call, unlisted))
      std::ranges::move(*more, std::back_inserter(symbols));
    return symbols;
  }

  static std::vector<std::string> Flags(int sm) { return {absl::StrCat("-arch=sm_", sm)}; }

  // Before 13.0, Create takes any target.
  void MeasureTargets(Library& library) const {
    if (nvrtc_.version() == library.version()) return library.mutable_sms()->CopyFrom(nvrtc_.sms());
    for (int sm = 50; sm < 160; ++sm) {
      if (Link(api_, Flags(sm))
              .Add(v1::KIND_PTX, ".version 7.0\n.target sm_50\n.address_size 64\n", "probe")) {
        library.add_sms(sm);
      }
    }
  }

  formats::Version NewestPtx() const {
    Link link(api_, Flags(kProbeSm));
    link.Add(v1::KIND_PTX, ".version 99.9\n.target sm_80\n.address_size 64\n", "probe");
    const std::vector<std::string> after = absl::StrSplit(link.Errors(), "current version is '");
    return formats::Version::Parse(after.back().substr(0, after.back().find('\'')))
        .value_or(formats::PtxOfRelease(api_.version));
  }

  bool TakesLto(const formats::LtoVersion& version) const {
    std::vector<std::string> flags = Flags(kProbeSm);
    flags.emplace_back("-lto");
    return Link(api_, flags).Add(v1::KIND_LTOIR, formats::LtoIrHeader(version, kProbeSm), "probe");
  }

  // Raises each version in turn, from that of CUDA 12.0, until the linker refuses it.
  formats::LtoVersion NewestLto() const {
    formats::LtoVersion newest = {.container = 0x0139, .ir = 0x0233, .debug = 0x0301};
    if (!TakesLto(newest)) return {};
    for (uint16_t* part : {&newest.container, &newest.ir, &newest.debug}) {
      for (uint16_t step = 128; step > 0; step /= 2) {
        *part += step;
        if (!TakesLto(newest)) *part -= step;
      }
    }
    return newest;
  }

  const Library nvrtc_;
  Api api_;
  Replay replay_{api_};
  std::string build_id_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<worker::Backend>> LoadBackend(const std::string& path,
                                                             const worker::Probe& so_far) {
  const auto nvrtc = so_far.libraries().find("nvrtc");
  auto backend =
      std::make_unique<NvJitLink>(nvrtc == so_far.libraries().end() ? Library() : nvrtc->second);
  CUJIT_RETURN_IF_ERROR(backend->Load(path));
  return backend;
}

}  // namespace cujit::tools::nvjitlink
