#include "server/tools/nvjitlink/replay.h"

#include <algorithm>

#include "proto/places.h"
#include "server/tools/cuda/action.h"
#include "server/tools/cuda/call_results.h"
#include "server/tools/cuda/calls.h"

namespace cujit::tools::nvjitlink {
namespace {

using v1::LibraryCall;

bool AreEqual(const LibraryCall& a, const LibraryCall& b) {
  return a.function() == b.function() && a.input_type() == b.input_type() &&
         a.has_name() == b.has_name() && a.name() == b.name() && a.data() == b.data();
}

worker::Result InDoubt(std::string_view why) {
  worker::Result result;
  result.mutable_outcome()->set_error(why);
  result.set_doubtful(true);
  result.set_retire(true);
  return result;
}

}  // namespace

// LTO-IR carries options of its own, and debug information may differ the second time.
bool Replay::LeavesTraces() const {
  return HasOption("-lto") || !files_.empty() || working_directory_ != kNeutralFolder;
}

bool Replay::HasOption(std::string_view option) const {
  return std::ranges::count(options_, option) > 0;
}

bool Replay::CanContinue(const v1::Action& action, const std::vector<LibraryCall>& calls) const {
  if (handle_ == nullptr || made_.size() >= calls.size() ||
      !std::ranges::equal(options_, action.arguments()) ||
      working_directory_ != action.working_directory() ||
      !std::equal(made_.begin(), made_.end(), calls.begin(), AreEqual))
    return false;
  // Asking again also puts these files into this job's manifest.
  return std::ranges::all_of(files_, [](const auto& row) {
    const worker::VirtualFiles::Node& before = row.second;
    const auto& now = *worker::VirtualFiles::Active()->Find(row.first, /*for_content=*/true);
    return now.error == before.error && now.directory == before.directory &&
           now.data == before.data;
  });
}

void Replay::Close() {
  if (handle_ != nullptr) api_.Destroy(&handle_);
  handle_ = nullptr;
  made_.clear();
  files_.clear();
}

nvJitLinkResult Replay::Make(LibraryCall call) {
  const LibraryCall& kept = made_.emplace_back(std::move(call));
  if (kept.function() != LibraryCall::FUNCTION_ADD) return api_.Complete(handle_);
  return api_.AddData(handle_, static_cast<nvJitLinkInputType>(kept.input_type()),
                      kept.data().c_str(), kept.data().size(),
                      kept.has_name() ? kept.name().c_str() : nullptr);
}

v1::LibraryState Replay::StateAfter(nvJitLinkResult code) const {
  v1::LibraryState state;
  state.set_result_code(code);
  cuda::Capture("ErrorLog", handle_, api_.GetErrorLogSize, api_.GetErrorLog, state);
  cuda::Capture("InfoLog", handle_, api_.GetInfoLogSize, api_.GetInfoLog, state);
  if (code != NVJITLINK_SUCCESS || made_.back().function() == LibraryCall::FUNCTION_ADD)
    return state;
  // Only what the options ask for: getting anything else can crash.
  if (HasOption("-ptx")) {
    cuda::Capture("LinkedPtx", handle_, api_.GetLinkedPtxSize, api_.GetLinkedPtx, state);
  } else if (HasOption("-ltoir")) {
    cuda::Capture("LinkedLTOIR", handle_, api_.GetLinkedLtoIrSize, api_.GetLinkedLtoIr, state);
  } else {
    cuda::Capture("LinkedCubin", handle_, api_.GetLinkedCubinSize, api_.GetLinkedCubin, state);
  }
  return state;
}

worker::Result Replay::Run(const v1::Action& action) {
  std::vector<LibraryCall> calls = cuda::CallsOf(action);
  if (!CanContinue(action, calls)) {
    // The reuse class makes this rare: see tool.cc.
    if (handle_ != nullptr && LeavesTraces()) return InDoubt("the worker has begun another link");
    Close();
    options_.assign(action.arguments().begin(), action.arguments().end());
    working_directory_ = action.working_directory();
    if (api_.Open(handle_, worker::CStrings(options_)) != NVJITLINK_SUCCESS)
      return InDoubt("nvJitLink refuses the options");
  }
  nvJitLinkResult code = NVJITLINK_SUCCESS;
  bool earlier_failed = false;
  while (made_.size() < calls.size()) {
    earlier_failed |= code != NVJITLINK_SUCCESS;
    code = Make(std::move(calls[made_.size()]));
  }
  worker::Result result = cuda::ResultOfCalls(action, StateAfter(code));
  // That call may have succeeded for the program, and a link goes on without its input.
  if (earlier_failed) result = InDoubt("an earlier call has failed");

  // Most such links have one input, and completing them takes next to no time.
  if (!result.retire() && !HasOption("-lto") && made_.size() == 1 &&
      made_.back().function() == LibraryCall::FUNCTION_ADD) {
    LibraryCall finish;
    finish.set_function(LibraryCall::FUNCTION_FINISH);
    const v1::LibraryState state = StateAfter(Make(std::move(finish)));
    if (cuda::HasSideEffects(action) || state.result_code() != NVJITLINK_SUCCESS) {
      result.set_retire(true);
    } else {
      cuda::AddOutput(cuda::kFinishedState, state.SerializeAsString(), *result.mutable_outcome());
    }
  }

  files_ = worker::VirtualFiles::Active()->Known();
  if (made_.back().function() == LibraryCall::FUNCTION_ADD) return result;
  if (LeavesTraces()) result.set_retire(true);
  Close();
  return result;
}

}  // namespace cujit::tools::nvjitlink
