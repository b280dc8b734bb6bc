#include "client/cpp/client_impl.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "client/common/run_log.h"
#include "client/common/system.h"
#include "client/cpp/environment.h"
#include "client/cpp/local_files.h"
#include "proto/variants.h"

namespace cujit {
namespace {

v1::CompileRequest& PlaceOfCompile(v1::LocalRequest& request, const CallOptions& call) {
  return *(call.local_files ? request.mutable_compile_with_files()->mutable_compile()
                            : request.mutable_compile());
}

absl::StatusOr<v1::CompileResponse> TakeReply(v1::VariantResult& result) {
  if (result.has_reply()) return std::move(*result.mutable_reply());
  return absl::Status(static_cast<absl::StatusCode>(result.code() == 0 ? 2 : result.code()),
                      result.message());
}

}  // namespace

std::vector<v1::Input*> InputsOf(v1::CompileRequest& request) {
  if (request.has_verbatim()) return {};
  return {request.mutable_inputs()->pointer_begin(), request.mutable_inputs()->pointer_end()};
}

Client::Impl::Impl(ClientOptions options)
    : caller(std::move(options)),
      run(GetEnv(common::kRunVariable)),
      environment_(EnvironmentOfThisProcess()),
      run_log_(GetEnv(common::kRunLogVariable)),
      recorder_(GetEnv("CUJIT_RECORDER")),
      session_(caller.options().session ? common::RandomBytes(16) : "") {}

Client::Impl::~Impl() {
  closing_.request_stop();
  const MutexLock lock(mutex_);
  closed_ = true;
}

void Client::Impl::AddEnvironment(const Peer& peer, v1::ToolkitChoice& choice) const {
  if (!peer.same_user || !peer.same_mounts) return;
  if (choice.environments().empty()) *choice.mutable_environments() = environment_.environments();
  if (choice.cuda_homes().empty()) *choice.mutable_cuda_homes() = environment_.cuda_homes();
}

absl::StatusOr<v1::LocalResponse> Client::Impl::Call(const v1::LocalRequest& request,
                                                     const CallOptions& call,
                                                     v1::ToolkitChoice* choice,
                                                     const std::vector<v1::Input*>& inputs,
                                                     const v1::CompileRequest* compile) {
  const absl::Time deadline = absl::Now() + call.timeout;
  const auto answer = [&](const v1::FileQuery& query, bool stranger) {
    return AnswerFromDisk(query, *compile, call, stranger);
  };
  return uploads.SendByDigest(inputs, deadline, call.stop, [&](Uploads::IsLost /*is_lost*/) {
    return caller.Call({request, answer, deadline, call.stop}, [&](const Peer& peer) {
      if (choice != nullptr) AddEnvironment(peer, *choice);
    });
  });
}

absl::StatusOr<v1::LocalResponse> Client::Impl::CallToCompile(v1::LocalRequest& request,
                                                              v1::CompileRequest& compile,
                                                              const CallOptions& call) {
  SetWorkingDirectory(compile);
  if (call.local_files) request.mutable_compile_with_files()->set_session(session_);
  if (call.local_files && call.files == nullptr)
    MarkAbsentFolders(compile, compile.working_directory());
  if (!call.local_files) request.set_client_label(session_);
  request.set_run(run);
  return Call(request, call, compile.mutable_toolkit(), InputsOf(compile), &compile);
}

absl::StatusOr<v1::CompileResponse> Client::Impl::Compile(v1::CompileRequest given,
                                                          const CallOptions& call) {
  v1::LocalRequest request;
  v1::CompileRequest& compile = PlaceOfCompile(request, call) = std::move(given);
  const absl::Time start = absl::Now();
  CUJIT_ASSIGN_OR_RETURN(v1::LocalResponse reply, CallToCompile(request, compile, call));
  v1::CompileResponse& result =
      *(call.local_files ? reply.mutable_compile_with_files()->mutable_result()
                         : reply.mutable_compile());
  Log(result, absl::Now() - start);
  if (!recorder_.empty() && result.success()) Record(std::move(compile), call);
  return std::move(result);
}

absl::Status Client::Impl::CompileBatch(v1::Batch given, const CallOptions& call,
                                        BatchQueue& queue) {
  const absl::Time deadline = absl::Now() + call.timeout;
  v1::LocalRequest request;
  request.set_run(run);
  request.mutable_compile_batch()->set_session(session_);
  request.mutable_compile_batch()->set_shows_files(call.local_files);
  v1::Batch& batch = *request.mutable_compile_batch()->mutable_batch() = std::move(given);
  std::vector<v1::Input*> inputs;
  const auto prepare = [&](v1::CompileRequest& part) {
    if (call.local_files && call.files == nullptr)
      MarkAbsentFolders(part, batch.common().working_directory());
    // An input with no name has that of the options, which each variant may change.
    for (v1::Input& input : *part.mutable_inputs()) {
      if (input.name().empty()) input.clear_folder_absent();
    }
    std::ranges::copy(InputsOf(part), std::back_inserter(inputs));
  };
  prepare(*batch.mutable_common());
  for (v1::Variant& variant : *batch.mutable_variants()) prepare(*variant.mutable_request());
  // With the data of its large inputs.
  const v1::Batch to_record = recorder_.empty() ? v1::Batch() : batch;

  std::optional<v1::CompileRequest> paths;
  const auto answer = [&](const v1::FileQuery& query, bool stranger) {
    if (!paths) paths = PathsOf(batch);
    return AnswerFromDisk(query, *paths, call, stranger);
  };
  const auto send = [&](Uploads::IsLost is_lost) -> absl::StatusOr<v1::LocalResponse> {
    absl::Status lost;
    const auto on_results = [&](v1::CompileBatchResponse& message) {
      std::vector<BatchResults::Result> results;
      for (v1::VariantResult& result : *message.mutable_results()) {
        absl::StatusOr<v1::CompileResponse> reply = TakeReply(result);
        if (is_lost(reply.status())) {
          lost = reply.status();
          continue;
        }
        if (reply.ok()) Log(*reply, absl::Seconds(reply->timings().total_seconds()));
        if (reply.ok() && reply->success() &&
            std::cmp_less(result.index(), to_record.variants_size()))
          Record(RequestOf(to_record, static_cast<int>(result.index())), call);
        results.push_back({result.index(), std::move(reply)});
      }
      queue.Add(std::move(results));
    };
    absl::StatusOr<v1::LocalResponse> end =
        caller.Call({.request = request,
                     .answer = answer,
                     .deadline = deadline,
                     .stop = call.stop,
                     .on_results = on_results},
                    [&](const Peer& peer) {
                      AddEnvironment(peer, *batch.mutable_common()->mutable_toolkit());
                    });
    return end.ok() && !lost.ok() ? lost : end;
  };
  return uploads.SendByDigest(inputs, deadline, call.stop, send).status();
}

void Client::Impl::InBackground(v1::Priority priority, CallOptions call, std::stop_token stop,
                                std::function<void(const CallOptions&)> work) {
  const absl::Time deadline = absl::Now() + call.timeout;
  const auto task = std::make_shared<std::function<void()>>([this, deadline, call = std::move(call),
                                                             stop = std::move(stop),
                                                             work = std::move(work)]() mutable {
    std::stop_source any;
    const auto pass_on = [&any] { any.request_stop(); };
    const std::stop_callback by_caller(std::exchange(call.stop, any.get_token()), pass_on);
    const std::stop_callback by_owner(stop, pass_on);
    const std::stop_callback by_closing(closing_.get_token(), pass_on);
    call.timeout = deadline - absl::Now();
    work(call);
  });
  ThreadPool& threads = priority == v1::PRIORITY_URGENT ? urgent_threads_ : threads_;
  if (const MutexLock lock(mutex_); !closed_ && threads.Run([task] { (*task)(); })) return;
  (*task)();
}

void Client::Impl::Log(const v1::CompileResponse& reply, absl::Duration spent) const {
  if (run_log_.empty() || reply.steps().empty()) return;
  const std::string tool = absl::AsciiStrToLower(
      absl::StripPrefix(v1::Backend_Name(reply.steps(0).backend()), "BACKEND_"));
  common::RunEvent event{.outcome = common::OutcomeWord(reply.cache()),
                         .tool = tool,
                         .name = reply.name(),
                         .seconds = absl::ToDoubleSeconds(spent),
                         .seconds_without = reply.timings().compile_seconds(),
                         .queue_seconds = reply.timings().queue_seconds()};
  for (const v1::Step& step : reply.steps())
    std::ranges::copy(step.miss_reasons(), std::back_inserter(event.miss_reasons));
  common::LogEvent(run_log_, event);
}

// The recorder sees the headers as it passes the request on, which is now a hit.
void Client::Impl::Record(v1::CompileRequest compile, const CallOptions& call) const {
  v1::LocalRequest request;
  request.set_run(run);
  v1::CompileRequest& inner = PlaceOfCompile(request, call) = std::move(compile);
  inner.set_omit_binary(true);
  Impl({.address = "local:" + recorder_}).Call(request, call, nullptr, {}, &inner).IgnoreError();
}

}  // namespace cujit
