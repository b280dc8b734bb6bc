#include "client/dropin/call_sequence.h"

#include <array>

#include "base/kernel_names.h"
#include "client/common/system.h"
#include "client/dropin/settings.h"

namespace cujit::dropin {
namespace {

// Each slow call sends all the inputs so far.
constexpr size_t kMostCallsBehind = 64;

// The lists of options with which a library has created a handle. Creating one takes several times
// as long as a hit.
struct AcceptedOptions {
  using Options = std::vector<std::string>;

  static const AcceptedOptions& Of(Library& library) {
    const void* known = library.findings;
    return known != nullptr ? *static_cast<const AcceptedOptions*>(known)
                            : Settle(library.findings, new AcceptedOptions);
  }
  bool Has(const Options& options) const {
    return std::ranges::any_of(lists, [&](const void* list) {
      return list != nullptr && *static_cast<const Options*>(list) == options;
    });
  }
  void Add(const Options& options) const {
    if (const auto free =
            std::ranges::find_if(lists, [](const void* list) { return list == nullptr; });
        free != lists.end())
      Settle(*free, new Options(options));
  }

  mutable std::array<std::atomic<const void*>, 16> lists{};
};

bool AnyOption(const std::vector<std::string>& options, bool (*test)(std::string_view)) {
  return std::ranges::any_of(options, test);
}

bool AsksForTimes(std::string_view option) { return option == "-time" || option == "--time"; }

// The output can then hold the working directory.
bool AsksForPlaces(std::string_view option) {
  return option.ends_with("-g") || option.find("line") != std::string_view::npos ||
         option.find("debug") != std::string_view::npos;
}

}  // namespace

Reply CallSequence::Create(Library& library, const Api& api, void** handle,
                           std::vector<std::string> options) {
  if (handle == nullptr || library.has_shared_private_functions) return std::nullopt;
  auto* sequence = new CallSequence(library, api, std::move(options));
  std::unique_ptr<Handle> owner(sequence);
  if (const AcceptedOptions& accepted = AcceptedOptions::Of(library);
      !accepted.Has(sequence->options_)) {
    // After a failure there may still be a handle, from which to get the log.
    if (const int code = api.create(library, handle, sequence->options_); code != 0) return code;
    sequence->real_ = *handle;
    accepted.Add(sequence->options_);
  }
  *handle = Publish(owner);
  return *handle == nullptr ? Reply() : 0;
}

CallSequence::~CallSequence() {
  if (real_ != nullptr) library_.Call(api_.destroy, &real_);
}

bool CallSequence::HasOption(std::string_view option) const {
  return std::ranges::count(options_, option) > 0;
}

int CallSequence::CatchUp() {
  int code = real_ == nullptr ? api_.create(library_, &real_, options_) : 0;
  for (; IsBehind(); ++made_) {
    std::optional<LocalCompile> timed;
    if (calls_[made_].function == LibraryCall::kFinish) {
      Unserved why = unserved_.value_or(Unserved{{kUnusualCall}});
      why.seconds_repeated = std::exchange(seconds_spared_, 0);
      timed.emplace(library_, std::move(why),
                    std::string(ChosenFileName(calls_.front().name.value_or(""))));
    }
    code = api_.make(library_, real_, calls_[made_]);
  }
  return code;
}

void* CallSequence::TakeOver() {
  if (!unserved_) unserved_ = Refuse({kUnusualCall});
  CatchUp();
  return real_;
}

Refusal CallSequence::WhyNotAsk() const {
  if (Refusal refusal = library_.CheckEnvironment(); refusal.reason != kNoFallback) return refusal;
  if (AnyOption(options_, AsksForTimes)) return {kFlags, "-time asks for timings"};
  if (calls_.size() - made_ <= kMostCallsBehind) return {};
  return {kUnusualCall, "it has over " + std::to_string(kMostCallsBehind) + " inputs"};
}

std::optional<Unserved> CallSequence::AskDaemon() {
  std::optional<LibraryState> finished = std::exchange(finished_, std::nullopt);
  if (finished && calls_.back().function == LibraryCall::kFinish) {
    state_ = *std::move(finished);
    return std::nullopt;
  }
  if (Refusal refusal = WhyNotAsk(); refusal.reason != kNoFallback)
    return Refuse(std::move(refusal));
  const bool records_places =
      AnyOption(options_, AsksForPlaces) || AnyOption(calls_.back().options, AsksForPlaces);
  const std::string here = records_places ? common::WorkingDirectory() : "";
  const auto take = [&](std::string_view message) {
    CallsReply reply = DecodeCallsReply(message);
    if (reply.in_doubt || !reply.state) return Served{reply.in_doubt ? kCompileFailed : kFlags};
    state_ = *std::move(reply.state);
    finished_ = std::move(reply.finished);
    seconds_spared_ += reply.provenance.compile_seconds;
    return Served{kNoFallback, reply.provenance};
  };
  return Serve(
      {.request = EncodeCalls(library_.tool().name, options_, calls_, ContextOf(library_, here)),
       .library = library_,
       .take = std::ref(take),
       .roots = [] { return common::RootsOf("", {}); }});
}

int CallSequence::Make(LibraryCall call, bool is_quick) {
  if (!calls_.empty() && calls_.back().function == LibraryCall::kFinish) TakeOver();
  const bool goes_to_daemon = !unserved_ && (!is_quick || IsBehind());
  calls_.push_back(std::move(call));
  if (goes_to_daemon) {
    unserved_ = AskDaemon();
    if (!unserved_) return state_.result_code;
  }
  return CatchUp();
}

const LibraryOutput* CallSequence::OutputFor(std::string_view function) const {
  if (!IsBehind()) return nullptr;
  function.remove_prefix(api_.getter.size());
  if (function.ends_with("Size")) function.remove_suffix(std::string_view("Size").size());
  const auto found = std::ranges::find(state_.outputs, function, &LibraryOutput::name);
  return found == state_.outputs.end() ? nullptr : &*found;
}

template <typename Pointer>
Reply CallSequence::AskReal(const Function& function, Pointer pointer) {
  if (IsBehind()) return std::nullopt;
  CatchUp();
  return library_.Call(function.name, real_, pointer);
}

Reply CallSequence::GetSize(const Function& function, void* handle, size_t* size) {
  auto* sequence = As<CallSequence>(handle);
  if (sequence == nullptr || size == nullptr) return std::nullopt;
  const LibraryOutput* output = sequence->OutputFor(function.name);
  if (output == nullptr) return sequence->AskReal(function, size);
  *size = output->size;
  return 0;
}

Reply CallSequence::Get(const Function& function, void* handle, char* bytes) {
  auto* sequence = As<CallSequence>(handle);
  if (sequence == nullptr || bytes == nullptr) return std::nullopt;
  const LibraryOutput* output = sequence->OutputFor(function.name);
  if (output == nullptr) return sequence->AskReal(function, bytes);
  std::ranges::copy(output->data, bytes);
  return 0;
}

}  // namespace cujit::dropin
