#ifndef CUJIT_SERVER_PLAN_UNIT_H_
#define CUJIT_SERVER_PLAN_UNIT_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/digest.h"
#include "cujit/v1/capabilities.pb.h"
#include "server/formats/module.h"

namespace cujit::plan {

// Some bytes, which `owner` keeps alive. It may be null where no job will need them.
struct Content {
  static Content Own(std::string bytes);

  std::string_view bytes;
  std::shared_ptr<const void> owner;
  std::optional<cache::Digest> digest;  // If it is known already.
};

// An input that has been recognised.
struct Unit {
  std::string name;
  Content content;
  formats::Module module;
  std::vector<std::pair<std::string, Content>> headers;
  std::vector<std::string> name_expressions;
};

// Cleans text, and recognises and checks the content. `input` gives all but the name and the bytes,
// and `owner` keeps it alive.
absl::StatusOr<Unit> ReadUnit(std::string name, Content content, const v1::Input& input,
                              const std::shared_ptr<const void>& owner = nullptr);

// Stands for an input that is only described.
absl::StatusOr<Unit> DescribedUnit(const v1::Format& format);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_UNIT_H_
