#include "server/plan/plan.h"

#include "base/bytes.h"

namespace cujit::plan {
namespace {

// A larger input is in a key by its digest, which is worked out here, once.
constexpr size_t kLargestWithoutDigest = 256 * 1024;

}  // namespace

v1::ActionInput& Step::AddInput(std::string_view name, std::string_view role,
                                const Content& content) {
  v1::ActionInput& input = *action.add_inputs();
  input.set_name(name);
  input.set_role(role);
  input.set_data(ShareBytes(content.bytes, content.owner));
  if (content.bytes.size() > kLargestWithoutDigest)
    input.set_digest((content.digest ? *content.digest : cache::Digest::Of(content.bytes)).bytes());
  return input;
}

void Step::AddSource(const Unit& unit) {
  AddInput(unit.name, tools::cuda::RoleOf(v1::KIND_SOURCE), unit.content);
  for (const auto& [name, content] : unit.headers) AddInput(name, tools::cuda::kHeader, content);
  for (const std::string& expression : unit.name_expressions)
    AddInput(expression, tools::cuda::kNameExpression, {});
}

}  // namespace cujit::plan
