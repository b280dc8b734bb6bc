#ifndef CUJIT_TESTS_LAUNCHER_BUILDS_H_
#define CUJIT_TESTS_LAUNCHER_BUILDS_H_

#include <map>

#include "tests/dropin/programs.h"

namespace cujit::testing {

// Real compilers under `cujit run`. The same command without it is the oracle.
class Builds : public Programs {
 protected:
  // What a command has done.
  struct Made {
    Outcome outcome;
    // The new files by their paths, each with its mode and then its bytes.
    std::map<std::string, std::string> files;
  };

  explicit Builds(Daemon::Options options = {});

  static Words Joined(Words first, const Words& second);
  static Words Gcc(const Words& words);
  static Words Gxx(const Words& words);
  static Words Clang(const Words& words);
  static Words Nvcc(const Words& words);

  // Runs the command, and takes away the files that it has made.
  Made Take(const Command& command) const;
  // Expects a build under cujit to equal the one without, and says how it went: "hit", "miss", or
  // why it was not served.
  std::string Build(const Words& program) const;
  // Says only how it went, and leaves the files.
  std::string Run(const Words& program) const;
  void ExpectMissThenHit(const Words& program) const;
  void ExpectEqual(const Made& served, const Made& plain) const;

  Command InFolder(Command command) const;
  // In the folder.
  std::string Write(std::string_view name, std::string_view text) const;

  // Where commands run.
  std::string folder = files / "build";
  // For a build whose files differ in ways that do not matter.
  std::function<bool(const std::string& path)> varies = [](const std::string&) { return false; };

 private:
  std::string Verdict(const std::function<void()>& run) const;
};

// C++ that takes a compiler a second or two after it has warned "reached".
inline constexpr char kSlow[] = R"(
#warning reached
constexpr unsigned Churn() {
  unsigned x = 1;
  for (int i = 0; i < 600; ++i)
    for (int j = 0; j < 1000; ++j) x = x * 3 + j;
  return x;
}
extern constexpr unsigned churned = Churn();
)";

// A compile of kSlow under cujit, whose compiler is held still once it has read all its files.
class HeldCompile : public Child {
 public:
  explicit HeldCompile(const Command& command);
  ~HeldCompile();

  const std::vector<pid_t>& compilers() const { return compilers_; }
  void Signal(int signal) const;
  Outcome Finish();

 private:
  std::vector<pid_t> compilers_;
};

}  // namespace cujit::testing

#endif  // CUJIT_TESTS_LAUNCHER_BUILDS_H_
