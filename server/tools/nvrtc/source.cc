#include "server/tools/nvrtc/source.h"

#include <algorithm>

#include "base/bytes.h"
#include "server/tools/cuda/action.h"

namespace cujit::tools::nvrtc {

std::vector<std::string_view> TextsOf(const v1::Action& action) {
  std::vector<std::string_view> texts;
  for (const v1::ActionInput& input : action.inputs())
    texts.push_back(input.role() == cuda::kNameExpression ? input.name() : BytesOf(input.data()));
  for (const std::string_view flag : action.arguments())
    texts.push_back(flag.substr(flag.starts_with("-D") ? 2 : 0));
  return texts;
}

bool HasIncludeFolder(const v1::Action& action) {
  return std::ranges::any_of(action.arguments(), [](const std::string& flag) {
    return flag.starts_with("-I") || flag.starts_with("--include-path");
  });
}

bool HasHeaderOfItsName(const v1::Action& action) {
  return std::ranges::any_of(action.inputs(), [&](const v1::ActionInput& input) {
    return input.role() == cuda::kHeader &&
           LastName(input.name()) == LastName(action.inputs(0).name());
  });
}

}  // namespace cujit::tools::nvrtc
