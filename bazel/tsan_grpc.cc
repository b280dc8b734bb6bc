// Shows ThreadSanitizer the order that gRPC promises a callback server.
//
// gRPC comes built, so the sanitizer cannot see how it passes a call from thread to thread, and
// would report every such step as a race. A program's definitions come before those of its
// libraries, so these stand in for the few functions through which a call changes threads. They
// tell of no other order: two reactions of one call, or two calls, can still be seen to race.

#include <dlfcn.h>
#include <grpc/grpc.h>
#include <grpcpp/support/server_callback.h>
#include <sanitizer/tsan_interface.h>

#include <thread>

#include "absl/synchronization/mutex.h"

namespace {

// The library's own definition of a function that this file defines too.
template <typename Function>
Function Real(Function ours) {
  Dl_info symbol{};
  dladdr(reinterpret_cast<void*>(ours), &symbol);
  return reinterpret_cast<Function>(dlsym(RTLD_NEXT, symbol.dli_sname));
}

// Only their addresses matter.
char server_started;
char calls_ended;

// What is done before a read or a write is started comes before its reaction.
struct Batch : grpc_completion_queue_functor {
  static void Run(grpc_completion_queue_functor* self, int ok) {
    __tsan_acquire(self);
    grpc_completion_queue_functor* reaction = static_cast<Batch*>(self)->reaction;
    delete static_cast<Batch*>(self);
    reaction->functor_run(reaction, ok);
  }

  grpc_completion_queue_functor* reaction;
};

}  // namespace

grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static const auto real = Real(grpc_call_start_batch);
  auto* reaction = static_cast<grpc_completion_queue_functor*>(tag);
  auto* batch = new Batch{{Batch::Run, reaction->inlineable}, reaction};
  __tsan_release(batch);
  return real(call, ops, nops, batch, reserved);
}

// A server is started before any of its calls begins, and all have ended before it is destroyed.

void grpc_server_start(grpc_server* server) {
  __tsan_release(&server_started);
  Real(grpc_server_start)(server);
}

void* grpc_call_arena_alloc(grpc_call* call, size_t size) {
  static const auto real = Real(grpc_call_arena_alloc);
  __tsan_acquire(&server_started);
  return real(call, size);
}

void grpc_call_unref(grpc_call* call) {
  static const auto real = Real(grpc_call_unref);
  __tsan_release(&calls_ended);
  real(call);
}

void grpc_server_destroy(grpc_server* server) {
  Real(grpc_server_destroy)(server);
  __tsan_acquire(&calls_ended);
}

// gRPC runs OnCancel and OnDone on some thread of its own. Here it is one whose start is seen.

void grpc::internal::ServerCallbackCall::CallOnCancel(ServerReactor* reactor) {
  __tsan_acquire(&on_cancel_conditions_remaining_);
  Ref();
  std::thread([this, reactor] {
    reactor->OnCancel();
    MaybeDone();
  }).detach();
}

void grpc::internal::ServerCallbackCall::ScheduleOnDone(bool /*inline_ondone*/) {
  std::thread([this] { CallOnDone(); }).detach();
}

// A reactor keeps what is asked of it too early under one of Abseil's mutexes. The linker sends
// only this program's own calls here (--wrap), so that gRPC's inner locks order nothing.
#define CUJIT_MUTEX_SYMBOL(prefix, name) \
  asm(prefix "_ZN4absl" CUJIT_ABSEIL_NAMESPACE "5Mutex" name "Ev")
void RealLock(absl::Mutex* mutex) CUJIT_MUTEX_SYMBOL("__real_", "4lock");
void RealUnlock(absl::Mutex* mutex) CUJIT_MUTEX_SYMBOL("__real_", "6unlock");
void Lock(absl::Mutex* mutex) CUJIT_MUTEX_SYMBOL("__wrap_", "4lock");
void Unlock(absl::Mutex* mutex) CUJIT_MUTEX_SYMBOL("__wrap_", "6unlock");

void Lock(absl::Mutex* mutex) {
  RealLock(mutex);
  __tsan_acquire(mutex);
}

void Unlock(absl::Mutex* mutex) {
  __tsan_release(mutex);
  RealUnlock(mutex);
}
