#include "server/tools/cuda/call.h"

namespace cujit::tools::cuda {

Call::Call(const v1::Action& action)
    : Properties(PropertiesOf(action)),
      backend(BackendOf(action.tool())),
      flags(action.arguments().begin(), action.arguments().end()) {
  for (const v1::ActionInput& input : action.inputs()) {
    if (input.role() == kNameExpression) {
      name_expressions.push_back(input.name());
    } else {
      (input.role() == kHeader ? headers : inputs)
          .push_back({input.name(), std::string(input.data()), KindOf(input),
                      HasTag(input, kLibrary), HasTag(input, kMadeHere)});
    }
  }
}

worker::FileRules CommonFileRules(const v1::Action& action) {
  const Properties properties = PropertiesOf(action);
  return {.records_folder = properties.records_places || properties.output == v1::KIND_LTOIR};
}

}  // namespace cujit::tools::cuda
