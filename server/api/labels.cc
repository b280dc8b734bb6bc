#include "server/api/labels.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/bytes.h"
#include "base/kernel_names.h"
#include "cache/entry_summary.h"
#include "server/tools/cuda/action.h"

namespace cujit::api {
namespace {

namespace cuda = tools::cuda;

constexpr size_t kLongestName = 200;
constexpr size_t kLongestArguments = 1000;

std::string KernelOfInputs(const v1::Action& action) {
  for (const v1::ActionInput& input : action.inputs()) {
    if (input.role() == cuda::kNameExpression) return input.name().substr(0, kLongestName);
  }
  for (const v1::ActionInput& input : action.inputs()) {
    if (input.role() == cuda::kHeader || cuda::HasTag(input, cuda::kLibrary)) continue;
    if (std::string kernel = FirstKernelIn(BytesOf(input.data())); !kernel.empty()) return kernel;
  }
  return "";
}

std::string ArgumentsOf(const engine::Task& task) {
  if (task.description.name().empty()) return absl::StrJoin(task.action.arguments(), " ");
  std::string text;
  for (const v1::Description::KeyPart& part : task.description.key_parts()) {
    if (part.kind() != v1::MISS_REASON_SOURCE && text.size() < kLongestArguments)
      absl::StrAppend(&text, text.empty() ? "" : " ", part.name(), "=", part.value());
  }
  return text;
}

}  // namespace

std::string_view GivenName(const engine::Task& task) {
  std::string_view name = task.description.name();
  if (name.empty() && !task.action.inputs().empty())
    name = ChosenFileName(task.action.inputs(0).name());
  // The launcher calls an input after its tool where the file's name does not matter.
  return name == task.action.tool() ? "" : name.substr(0, kLongestName);
}

std::string NameOf(const engine::Task& task) {
  const std::string_view given = GivenName(task);
  return given.empty() ? KernelOfInputs(task.action) : std::string(given);
}

std::string NameOf(const engine::Task& task, const cache::Entry& entry) {
  return entry.label.made_at_ms() == 0 ? NameOf(task) : entry.label.name();
}

cache::Label NewLabel(std::string_view tool, const cache::Key& key, const cache::Manifest& manifest,
                      std::string_view user) {
  cache::Label label;
  label.set_id(cache::NewEntryId(key.hash(), manifest.digest()));
  label.set_tool(tool);
  label.set_user(user);
  label.set_made_at_ms(absl::ToUnixMillis(absl::Now()));
  return label;
}

cache::Label LabelOf(const engine::Task& task, const cache::Key& key,
                     const cache::Manifest& manifest, const v1::Outcome& outcome,
                     std::string_view user) {
  cache::Label label = NewLabel(task.action.tool(), key, manifest, user);
  if (!task.counted && task.description.name().empty()) {
    label.set_name("(a part of a large result)");
    return label;
  }
  // The compiler knows better than a search of the source, which macros can mislead.
  std::string name(GivenName(task));
  for (const v1::Output& output : outcome.outputs()) {
    if (name.empty()) name = FirstKernelIn(Flattened(output.data()).Flatten());
  }
  label.set_name((name.empty() ? NameOf(task) : name).substr(0, kLongestName));
  label.set_arguments(ArgumentsOf(task).substr(0, kLongestArguments));
  label.set_seconds(task.description.seconds());
  return label;
}

}  // namespace cujit::api
