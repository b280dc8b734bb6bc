// Linked into every program of a sanitized build, since tests give theirs no environment.

// NOLINTBEGIN(*-reserved-*): the sanitizers' names.
extern "C" {

// Some tests crash a worker on purpose, and expect it to die by that signal.
const char* __asan_default_options() {
  return "detect_stack_use_after_return=0:quarantine_size_mb=64:detect_odr_violation=0:"
         "malloc_context_size=8:handle_segv=0";
}

const char* __ubsan_default_options() { return "print_stacktrace=1"; }

// gRPC, Abseil and RocksDB come built, so their own accesses and their own locks are not seen.
const char* __tsan_default_options() { return "ignore_noninstrumented_modules=1:halt_on_error=1"; }

// RocksDB hands work to its threads by means that are not seen. For gRPC, see tsan_grpc.cc.
const char* __tsan_default_suppressions() {
  return "race:librocksdb.so\n"
         "called_from_lib:librocksdb.so\n"
         "called_from_lib:libgrpc.so\n"
         "called_from_lib:libgpr.so\n"
         "called_from_lib:libgrpc++.so\n";
}

}  // extern "C"
// NOLINTEND(*-reserved-*)
