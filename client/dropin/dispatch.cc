#include "client/dropin/dispatch.h"

#include <new>

#include "client/common/run_log.h"
#include "client/dropin/handle.h"
#include "client/dropin/library.h"
#include "client/dropin/serve.h"

// It saves every register that can hold an argument, and then either returns the handler's result
// or jumps to the real function. So a function whose signature is unknown gets just what its caller
// has passed.
asm(R"(
  .pushsection .text
  .globl cujit_enter
  .hidden cujit_enter
  .type cujit_enter, @function
cujit_enter:
  .cfi_startproc
  sub $184, %rsp
  .cfi_adjust_cfa_offset 184
  .set offset, 0
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  mov %\register, offset(%rsp)
  .set offset, offset + 8
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\number, 56 + 16 * \number(%rsp)
  .endr
  mov %r11, %rdi
  mov %rsp, %rsi
  call cujit_dispatch
  mov %rdx, %r11
  test %r11, %r11
  jz 1f
  .set offset, 0
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax
  mov offset(%rsp), %\register
  .set offset, offset + 8
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  movups 56 + 16 * \number(%rsp), %xmm\number
  .endr
1:
  add $184, %rsp
  .cfi_adjust_cfa_offset -184
  test %r11, %r11
  jz 2f
  jmp *%r11
2:
  ret
  .cfi_endproc
  .size cujit_enter, . - cujit_enter
  .popsection
)");

namespace cujit::dropin {

// It is returned in rax and rdx.
struct Decision {
  int64_t result_code;
  // The function to go on to, or 0.
  Word next;
};

extern "C" [[gnu::used, gnu::visibility("hidden")]] Decision cujit_dispatch(
    const Function& function, Word* arguments) {
  try {
    if (function.handler == nullptr) {
      CountUndocumented(function.name);
      LogEvent(common::kDeclined, function.library.tool(), Refusal{kUndocumented}.InWords());
      // This one, which cuDNN calls, only creates a program of the real library's.
      if (function.name.starts_with("__") && function.name != "__nvrtcCPEx")
        function.library.has_shared_private_functions = true;
    } else if (const Reply reply = function.handler(function, arguments)) {
      return {*reply, 0};
    }
    if (Handle* handle = Handle::Find(arguments[0]))
      arguments[0] = reinterpret_cast<Word>(handle->TakeOver());
    return {0, function.real};
  } catch (const std::bad_alloc&) {
    return {function.library.tool().out_of_memory_code, 0};
  }
}

}  // namespace cujit::dropin
