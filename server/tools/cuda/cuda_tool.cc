#include "server/tools/cuda/cuda_tool.h"

#include <endian.h>

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/bytes.h"
#include "server/tools/cuda/calls.h"

namespace cujit::tools::cuda {
namespace {

constexpr size_t kLargestInputInFormerKey = 256 * 1024;

absl::Cord Number(uint64_t number) {
  number = htole64(number);
  return absl::Cord(std::string_view(reinterpret_cast<const char*>(&number), sizeof number));
}

absl::Cord Text(const absl::Cord& text) {
  absl::Cord encoded = Number(text.size());
  encoded.Append(text);
  return encoded;
}

// A message as recipe 1 encoded it: the number of fields that are set, and then for each its tag,
// its number of values, and the values.
class FormerMessage {
 public:
  void Add(uint64_t tag, absl::Cord value) { fields_[tag].push_back(std::move(value)); }
  void AddText(uint64_t tag, std::string_view text) { Add(tag, Text(absl::Cord(text))); }

  // For a field that is not repeated, which has no value while it is zero or empty.
  void SetNumber(uint64_t tag, uint64_t number) {
    if (number != 0) Add(tag, Number(number));
  }
  void SetText(uint64_t tag, std::string_view text) {
    if (!text.empty()) AddText(tag, text);
  }
  void SetData(uint64_t tag, const absl::Cord& data) {
    if (!data.empty()) Add(tag, Text(data));
  }

  absl::Cord Encode() const {
    absl::Cord encoded = Number(fields_.size());
    for (const auto& [tag, values] : fields_) {
      encoded.Append(Number(tag));
      encoded.Append(Number(values.size()));
      for (const absl::Cord& value : values) encoded.Append(value);
    }
    return encoded;
  }

 private:
  std::map<uint64_t, std::vector<absl::Cord>> fields_;
};

std::vector<FormerMessage> FormerInputs(const v1::Action& action) {
  std::vector<FormerMessage> inputs;
  for (const v1::ActionInput& input : action.inputs()) {
    if (input.role() == kNameExpression) {
      inputs.back().AddText(6, input.name());
    } else if (input.role() == kHeader) {
      FormerMessage header;
      header.SetText(1, input.name());
      header.SetData(2, input.data());
      inputs.back().Add(5, header.Encode());
    } else {
      FormerMessage& code = inputs.emplace_back();
      code.SetText(1, input.name());
      code.SetNumber(2, KindOf(input));
      if (input.data().size() <= kLargestInputInFormerKey) {
        code.SetData(3, input.data());
      } else if (input.digest().empty()) {
        code.SetText(4, cache::Digest::Of(BytesOf(input.data())).bytes());
      } else {
        code.SetText(4, input.digest());
      }
      code.SetNumber(7, HasTag(input, kLibrary));
      code.SetNumber(8, HasTag(input, kMadeHere));
    }
  }
  return inputs;
}

}  // namespace

std::optional<cache::Key> CudaTool::FormerKey(const v1::Action& action) const {
  if (HoldsCalls(action)) return std::nullopt;
  const Properties properties = PropertiesOf(action);
  FormerMessage job;
  job.SetNumber(1, BackendOf(action.tool()));
  job.SetText(2, action.tool_build());
  job.SetNumber(3, properties.output);
  job.SetText(4, properties.arch);
  for (const std::string& flag : action.arguments()) job.AddText(5, flag);
  for (const FormerMessage& input : FormerInputs(action)) job.Add(6, input.Encode());
  job.SetText(7, action.working_directory());
  job.SetNumber(8, properties.records_places);
  job.SetNumber(9, properties.partial);
  absl::Cord material = Number(/*recipe*/ 1);
  material.Append(job.Encode());
  return cache::Key::OfMaterial(material);
}

std::string CudaTool::ClassOfFlags(const v1::Action& action,
                                   bool (*is_harmless)(std::string_view flag)) {
  std::string name = PropertiesOf(action).arch;
  for (const std::string& flag : action.arguments()) {
    if (is_harmless == nullptr || !is_harmless(flag))
      absl::StrAppend(&name, " ", flag.size(), ":", flag);
  }
  return name;
}

}  // namespace cujit::tools::cuda
