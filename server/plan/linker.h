#ifndef CUJIT_SERVER_PLAN_LINKER_H_
#define CUJIT_SERVER_PLAN_LINKER_H_

#include <optional>
#include <string>
#include <vector>

#include "server/plan/plan.h"

namespace cujit::plan {

// A linker and what it accepts.
class Linker {
 public:
  explicit Linker(const toolkit::Toolkit& toolkit)
      : toolkit_(&toolkit), library_(&toolkit.nvjitlink) {}
  explicit Linker(const toolkit::Inventory& inventory)
      : inventory_(&inventory), library_(&inventory.driver.library) {}

  v1::Backend backend() const {
    return toolkit_ == nullptr ? v1::BACKEND_DRIVER : v1::BACKEND_NVJITLINK;
  }
  // Null for the driver.
  const toolkit::Toolkit* toolkit() const { return toolkit_; }
  const worker::Setup& setup() const {
    return toolkit_ == nullptr ? inventory_->driver.setup : toolkit_->setup;
  }
  const worker::Library& library() const { return *library_; }
  formats::Version release() const { return formats::Version::FromNumber(library_->version()); }
  formats::Version newest_ptx() const;

  // Each gives a Rejection with the cause and the way out.
  absl::Status CheckTarget(const std::optional<formats::Target>& target) const;
  absl::Status CheckVersion(std::string_view input, const formats::Image& image) const;

  // Whether it takes the cubin of an earlier chip that `target` could run.
  bool TakesEarlierCubin(const formats::Target& target) const;

 private:
  std::string Name() const;

  const toolkit::Toolkit* toolkit_ = nullptr;
  const toolkit::Inventory* inventory_ = nullptr;
  const worker::Library* library_;
};

// The toolkits in order of preference, those first whose output the node's driver can load.
std::vector<const toolkit::Toolkit*> PreferredToolkits(const toolkit::Inventory& inventory,
                                                       v1::Kind output);

// OK if the driver's linker can run here.
absl::Status CheckDriver(const Node& node);

// For a toolkit that lacks a target.
absl::Status TargetRejection(const toolkit::Toolkit& toolkit, const formats::Target& target);

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_LINKER_H_
