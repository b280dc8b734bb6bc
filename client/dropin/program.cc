#include "client/dropin/program.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "client/dropin/daemon.h"

namespace cujit::dropin {
namespace {

using Clock = std::chrono::steady_clock;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<const char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

}  // namespace

Program::~Program() {
  if (real_ != nullptr) CallReal("nvrtcDestroyProgram", &real_);
}

Program* Program::Of(nvrtcProgram handle) {
  return handle != nullptr && std::memcmp(handle, &kMark, sizeof kMark) == 0
             ? reinterpret_cast<Program*>(handle)
             : nullptr;
}

nvrtcProgram Program::Real(nvrtcProgram handle) {
  Program* program = Of(handle);
  if (program == nullptr) return handle;
  nvrtcProgram& real = program->real_;
  const Source& source = program->source_;
  if (real != nullptr ||
      CallReal("nvrtcCreateProgram", &real, source.text.c_str(), source.name.c_str(),
               static_cast<int>(source.header_names.size()), Pointers(source.header_texts).data(),
               Pointers(source.header_names).data()) != NVRTC_SUCCESS) {
    return real;
  }
  for (const std::string& expression : source.name_expressions)
    CallReal("nvrtcAddNameExpression", real, expression.c_str());

  return real;
}

bool Program::AddName(const char* expression) {
  if (real_ != nullptr || compiled_ || expression == nullptr || *expression == '\0') return false;
  source_.name_expressions.emplace_back(expression);
  return true;
}

nvrtcResult Program::Compile(int count, const char* const* flags) {
  // The real library must see both compiles.
  if (compiled() != nullptr) {
    compiled_again_ = true;
    CompileLocally(handle(), static_cast<int>(flags_.size()), Pointers(flags_).data(),
                   kUnusualCall);
  }
  if (real_ != nullptr || compiled_ || count < 0 ||
      (count > 0 && (flags == nullptr || std::count(flags, flags + count, nullptr) > 0))) {
    return CompileLocally(handle(), count, flags, kUnusualCall);
  }
  const Clock::time_point start = Clock::now();
  compiled_ = CompileInDaemon(source_, {flags, flags + count});
  if (!compiled_) return CompileLocally(handle(), count, flags, kNoFallback);
  flags_.assign(flags, flags + count);
  const double seconds = SecondsSince(start);
  LogCompile(
      compiled_->outcome, seconds,
      compiled_->outcome == "miss" ? 0 : std::max(0.0, compiled_->compile_seconds - seconds));
  return compiled_->failed ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

const char* Program::LoweredName(std::string_view expression) const {
  const auto found = std::ranges::find(source_.name_expressions, expression);
  if (compiled() == nullptr || found == source_.name_expressions.end()) return nullptr;
  return compiled_->lowered_names[found - source_.name_expressions.begin()].c_str();
}

nvrtcResult CompileLocally(nvrtcProgram handle, int count, const char* const* flags,
                           Fallback reason) {
  if (reason != kNoFallback) CountFallback(reason);
  const Clock::time_point start = Clock::now();
  const nvrtcResult result = CallReal("nvrtcCompileProgram", Program::Real(handle), count, flags);
  LogCompile("local", SecondsSince(start), 0);
  return result;
}

}  // namespace cujit::dropin
