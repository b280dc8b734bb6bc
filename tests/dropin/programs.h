#ifndef CUJIT_TESTS_DROPIN_PROGRAMS_H_
#define CUJIT_TESTS_DROPIN_PROGRAMS_H_

#include "absl/strings/str_cat.h"
#include "tests/support/daemon.h"
#include "tests/support/one_line.h"

namespace cujit::testing {

// A daemon, and programs that run in its scratch folder with the drop-in and without.
class Programs : public ::testing::Test {
 protected:
  using Words = std::vector<std::string>;

  explicit Programs(Daemon::Options options = {}) : daemon(std::move(options)) {
    files.Write("k.cu", kSaxpy);
  }

  static Words Caller(Words steps) {
    steps.insert(steps.begin(), Runfile("tests/dropin/caller"));
    return steps;
  }

  Command Plain(const Words& program) const {
    return {.arguments = program, .environment = environment, .folder = files.path()};
  }

  // `cujit run OPTIONS -- PROGRAM`.
  Command Served(const Words& program, Words options = {}) const {
    options.insert(options.begin(), "run");
    options.emplace_back("--");
    options.insert(options.end(), program.begin(), program.end());
    Command command = daemon.Cli(options);
    command.environment.insert(command.environment.end(), environment.begin(), environment.end());
    return command;
  }

  // Expects the drop-in to change nothing but for its own `messages` lines, and gives its output.
  std::string ExpectSame(const Words& program, size_t messages = 0) const {
    const Outcome served = Execute(Served(program));
    ExpectSame(served, program, messages);
    return served.out;
  }

  void ExpectSame(const Outcome& served, const Words& program, size_t messages) const {
    const Outcome plain = Execute(Plain(program));
    EXPECT_NE(plain.out, "") << plain.err;
    EXPECT_EQ(served.out, plain.out);
    EXPECT_EQ(served.status, plain.status);
    EXPECT_EQ(std::ranges::count(served.err, '\n'), std::ranges::count(plain.err, '\n') + messages)
        << served.err;
  }

  // Such as "flags: 1".
  std::string Fallbacks() const { return OneLine(daemon.Stats().fallbacks()); }

  bool Appears(const std::string& name) const {
    return Eventually([&] { return FileStamp::Of(files / name).inode != 0; });
  }

  Daemon daemon;
  const Scratch& files = daemon.scratch();
  Words environment;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_DROPIN_PROGRAMS_H_
