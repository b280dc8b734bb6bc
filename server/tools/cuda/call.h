#ifndef CUJIT_SERVER_TOOLS_CUDA_CALL_H_
#define CUJIT_SERVER_TOOLS_CUDA_CALL_H_

#include <string>
#include <vector>

#include "server/tools/cuda/action.h"
#include "server/worker/backend.h"

namespace cujit::tools::cuda {

// An action in the form that a backend passes to its library: its texts end in a NUL.
struct Call : Properties {
  struct Input {
    std::string name;
    std::string data;
    v1::Kind kind = v1::KIND_UNSPECIFIED;
    bool library = false;
    bool made_here = false;
  };

  Call() = default;
  explicit Call(const v1::Action& action);

  v1::Backend backend = v1::BACKEND_UNSPECIFIED;
  std::vector<std::string> flags;
  std::vector<Input> inputs;
  std::vector<Input> headers;
  std::vector<std::string> name_expressions;
};

// The rules that all these libraries share.
worker::FileRules CommonFileRules(const v1::Action& action);

}  // namespace cujit::tools::cuda

#endif  // CUJIT_SERVER_TOOLS_CUDA_CALL_H_
