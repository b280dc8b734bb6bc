#include "server/api/library_calls.h"

#include <nvJitLink.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "server/api/request_reader.h"
#include "server/executors/worker_executor.h"
#include "server/formats/module.h"
#include "server/tools/cuda/calls.h"

namespace cujit::api {
namespace {

bool HasNul(std::string_view text) { return absl::StrContains(text, '\0'); }

// nvJitLink follows the offsets in its input wherever they lead, and a worker serves many users.
absl::Status CheckBounds(const v1::LibraryCall& call) {
  if (call.function() != v1::LibraryCall::FUNCTION_ADD || call.input_type() == NVJITLINK_INPUT_PTX)
    return absl::OkStatus();
  const absl::StatusOr<formats::Module> module = formats::ReadModule(call.data());
  if (!module.ok()) return absl::InvalidArgumentError(module.status().message());
  const bool is_text = module->kind == v1::KIND_SOURCE || module->kind == v1::KIND_PTX;
  if (is_text && call.input_type() != NVJITLINK_INPUT_ANY)
    return absl::InvalidArgumentError("an input is text, and its type says otherwise");
  return absl::OkStatus();
}

absl::Status Check(const v1::LibraryCall& call, bool is_linker) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(call));
  const auto function = call.function();
  const bool in_both =
      function == v1::LibraryCall::FUNCTION_ADD || function == v1::LibraryCall::FUNCTION_FINISH;
  const bool in_nvvm = function == v1::LibraryCall::FUNCTION_ADD_LAZILY ||
                       function == v1::LibraryCall::FUNCTION_VERIFY;
  if (!in_both && (is_linker || !in_nvvm))
    return absl::InvalidArgumentError("a call names no function that its library has");
  if (HasNul(call.name()) || std::ranges::any_of(call.options(), HasNul))
    return absl::InvalidArgumentError("a call's name or option holds a NUL byte");
  return is_linker ? CheckBounds(call) : absl::OkStatus();
}

absl::Status Check(const v1::LibraryCalls& calls, const v1::Limits& limits) {
  CUJIT_RETURN_IF_ERROR(CheckAllKnown(calls));
  if (calls.tool() != "nvjitlink" && calls.tool() != "nvvm")
    return absl::InvalidArgumentError("the tool of `calls` is nvjitlink or nvvm");
  if (calls.calls().empty()) return absl::InvalidArgumentError("`calls` holds no call");
  if (std::ranges::any_of(calls.options(), HasNul))
    return absl::InvalidArgumentError("an option holds a NUL byte");
  CUJIT_RETURN_IF_ERROR(
      CheckPlaceAndPatience(calls.working_directory(), calls.max_queue_seconds()));
  for (const v1::LibraryCall& call : calls.calls()) {
    CUJIT_RETURN_IF_ERROR(Check(call, calls.tool() == "nvjitlink"));
    if (call.function() == v1::LibraryCall::FUNCTION_FINISH && &call != &*calls.calls().rbegin())
      return absl::InvalidArgumentError("no call may follow FUNCTION_FINISH");
  }
  return CheckLimit(calls.calls_size(), limits.max_inputs(), "calls", "--max-inputs");
}

}  // namespace

absl::StatusOr<std::shared_ptr<const engine::Task>> TaskOfCalls(Daemon& daemon,
                                                                v1::LibraryCalls& calls,
                                                                const Peer& peer, bool can_run) {
  CUJIT_RETURN_IF_ERROR(Check(calls, daemon.options.limits));
  const toolkit::Registry::Found inventory = daemon.registry.Get(
      {v1::ToolkitChoice::default_instance(),
       toolkit::Registry::Build{calls.tool(), calls.build_id(), calls.path()}, peer.trusted});
  if (!inventory.ok() && (!can_run || calls.build_id().empty())) return inventory.status();
  const toolkit::Toolkit* toolkit = inventory.ok() ? (*inventory)->toolkits.front().get() : nullptr;
  executors::WorkerTool& tool = daemon.tools.BuiltIn(calls.tool());
  auto task = std::make_shared<engine::Task>(
      tool, tools::cuda::ActionOfCalls(calls, toolkit == nullptr
                                                  ? calls.build_id()
                                                  : toolkit->LibraryOf(calls.tool()).build_id()));
  task->open_to_callers = true;
  if (toolkit != nullptr) {
    task->worker = std::make_unique<executors::WorkerExecutor>(
        daemon.workers, tool, std::shared_ptr<const worker::Setup>(*inventory, &toolkit->setup));
  }
  return task;
}

}  // namespace cujit::api
