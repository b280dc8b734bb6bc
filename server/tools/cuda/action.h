// How the CUDA libraries' work is written as an Action, and their results as an Outcome. The
// planner, the tools and their backends share this. All of it reaches the cache key.

#ifndef CUJIT_SERVER_TOOLS_CUDA_ACTION_H_
#define CUJIT_SERVER_TOOLS_CUDA_ACTION_H_

#include <string>
#include <string_view>

#include "cujit/v1/action.pb.h"
#include "cujit/v1/compile.pb.h"
#include "server/formats/version.h"

namespace cujit::tools::cuda {

// The name of the tool that a step's backend stands for, and back. The latter is unspecified for
// any other tool.
std::string_view ToolOf(v1::Backend backend);
v1::Backend BackendOf(std::string_view tool);

struct Properties {
  // Unspecified for a verbatim compile, which gives whatever its flags make.
  v1::Kind output = v1::KIND_UNSPECIFIED;
  // Such as "sm_90a".
  std::string arch;
  // The library's CUDA release.
  formats::Version release;
  // The output can hold the working directory and the size of the source's file.
  bool records_places = false;
  // The output will be linked again, so it may have unresolved symbols and no kernel.
  bool partial = false;
};

v1::Action NewAction(v1::Backend backend, std::string_view build_id, const Properties& properties);
Properties PropertiesOf(const v1::Action& action);
// Empty if it has none of that name.
std::string_view PropertyOf(const v1::Action& action, std::string_view name);
// Just `output`, which every hit needs.
v1::Kind OutputKindOf(const v1::Action& action);

// An input is code, whose role is its kind, or else it belongs to the source before it and has one
// of these roles. A name expression has no data.
inline constexpr std::string_view kHeader = "header";
inline constexpr std::string_view kNameExpression = "name_expression";
std::string_view RoleOf(v1::Kind kind);
// Unspecified unless it is code.
v1::Kind KindOf(const v1::ActionInput& input);

// Tags of code. Of a library, only what the other inputs use need be kept. What was made here is
// the output of an earlier step, and as LTO-IR has no kernel that a link would drop.
inline constexpr std::string_view kLibrary = "library";
inline constexpr std::string_view kMadeHere = "made_here";
// For nvFatbin: the code is for a family of chips, which its bytes may not tell.
inline constexpr std::string_view kFamily = "family";
bool HasTag(const v1::ActionInput& input, std::string_view tag);

// The outputs: the cubin, PTX or LTO-IR; the PTX that a verbatim compile made on its way to a cubin
// or a failure; and the symbol of each name expression, one to a line.
inline constexpr std::string_view kCode = "code";
inline constexpr std::string_view kPtx = "ptx";
inline constexpr std::string_view kLoweredNames = "lowered_names";
// Adds nothing for no bytes.
void AddOutput(std::string_view name, std::string bytes, v1::Outcome& outcome);

}  // namespace cujit::tools::cuda

#endif  // CUJIT_SERVER_TOOLS_CUDA_ACTION_H_
