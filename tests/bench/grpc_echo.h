#ifndef CUJIT_TESTS_BENCH_GRPC_ECHO_H_
#define CUJIT_TESTS_BENCH_GRPC_ECHO_H_

#include <string>

namespace cujit::bench {

// Serves Compile and CompileWithFiles on a unix socket by answering, with no work, the
// CompileResponse that is on standard input. Never returns.
void ServeEcho(const std::string& socket);

}  // namespace cujit::bench

#endif  // CUJIT_TESTS_BENCH_GRPC_ECHO_H_
