#ifndef CUJIT_SERVER_PLAN_DRAFT_H_
#define CUJIT_SERVER_PLAN_DRAFT_H_

#include <span>
#include <string>
#include <vector>

#include "server/options/flag_writer.h"
#include "server/plan/linker.h"
#include "server/plan/plan.h"

namespace cujit::plan {

// Something to link: an input, a library, or the output of a step.
struct Piece {
  std::string name;
  v1::Kind kind = v1::KIND_UNSPECIFIED;
  Content content;
  // If not negative, it is that step's output and has no content yet.
  int step = -1;
  // What the linker will take from it.
  std::vector<formats::Image> images;
  bool library = false;

  bool Has(v1::Kind image_kind) const;
};

bool AnyHas(std::span<const Piece> pieces, v1::Kind image_kind);

// The images of a unit that fit the target. A Rejection if a part has none, or has one that linkers
// would drop.
absl::StatusOr<Piece> PieceOf(const Unit& unit, const std::optional<formats::Target>& target,
                              const Linker& linker, bool lto);

// A Rejection that lists what the part does have.
absl::Status NoImageFits(const Unit& unit, const formats::Part& part,
                         const formats::Target& target);

// A plan in the making. Each call adds one step, and returns its output.
class Draft {
 public:
  Draft(const Goal& goal, const Node& node) : goal_(goal), node_(node), flags_(goal.settings) {}

  // `linked` says that the output goes on to a link.
  absl::StatusOr<Piece> CompileSource(const Unit& unit, const toolkit::Toolkit& toolkit,
                                      v1::Kind output, bool linked,
                                      std::span<const toolkit::Mount> library_headers);
  absl::StatusOr<Piece> CompileIr(const Unit& unit, const toolkit::Toolkit& toolkit,
                                  v1::Kind output);
  // PTX that defines just these functions.
  absl::StatusOr<Piece> ExtractFromLibdevice(const std::vector<std::string>& functions,
                                             const toolkit::Toolkit& toolkit);
  // `partial` says that the output goes on to another link.
  absl::StatusOr<Piece> Link(std::span<const Piece> pieces, const Linker& linker, v1::Kind output,
                             bool partial, std::string advice);
  void PassThrough(const std::string& name, Content cubin);

  // `work` completes "this request ...", for refusing an option that no step has applied.
  absl::StatusOr<Plan> Finish(v1::Route route, std::string_view work) &&;

 private:
  Step& AddStep(v1::Backend backend, const worker::Library& library, v1::Kind output,
                options::Flags flags, bool partial = false);
  Step& AddNvvmStep(const toolkit::Toolkit& toolkit, v1::Kind output, options::Flags flags);
  absl::Status AddLibdevice(Step& step, const toolkit::Toolkit& toolkit);
  // The output of the last step.
  Piece Made(std::string name, formats::Version release) const;

  const Goal& goal_;
  const Node& node_;
  options::FlagWriter flags_;
  std::vector<Step> steps_;
  bool took_extra_sources_ = false;
};

}  // namespace cujit::plan

#endif  // CUJIT_SERVER_PLAN_DRAFT_H_
