#ifndef CUJIT_SERVER_FORMATS_NVVM_IR_H_
#define CUJIT_SERVER_FORMATS_NVVM_IR_H_

#include <string>
#include <string_view>
#include <vector>

namespace cujit::formats {

bool LooksLikeBitcode(std::string_view bytes);
bool LooksLikeIrText(std::string_view text);

// A module that keeps these functions, defined in other modules, from being optimised away.
std::string IrKeeping(const std::vector<std::string>& functions);

// Whether `ir` is text that already does so for `function`.
bool IrKeeps(std::string_view ir, std::string_view function);

}  // namespace cujit::formats

#endif  // CUJIT_SERVER_FORMATS_NVVM_IR_H_
