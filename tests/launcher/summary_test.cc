// What `cujit run --summary` and `--trace` say of libraries and of compiler programs.

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>

#include "tests/launcher/builds.h"

namespace cujit::testing {
namespace {

class Summary : public Builds {
 protected:
  Summary() {
    files.Write("inc/value.h", "#define VALUE 7\n");
    files.Write("t.cu", "#include <value.h>\n__global__ void put(int* x) { *x = VALUE; }\n");
    files.Write("c.c", "#include <value.h>\nint value(void) { return VALUE; }\n");
  }

  std::string Of(const Words& program, Words options = {}) const {
    options.emplace_back("--summary");
    return Execute(Served(program, options)).err;
  }

  // Runs lines of a shell that write to the run's log, as any client may.
  std::string OfLog(const std::string& lines) const {
    files.Write("lines", lines);
    return Of({"sh", "-c", "cat lines >>$CUJIT_RUN_LOG"}, {"--trace", "trace.json"});
  }

  // The slices of the trace, by their names.
  using Fields = google::protobuf::Map<std::string, google::protobuf::Value>;
  std::multimap<std::string, Fields> Slices() const {
    google::protobuf::Struct json;
    EXPECT_EQ(google::protobuf::util::JsonStringToMessage(Slurp(files / "trace.json"), &json),
              absl::OkStatus());
    std::multimap<std::string, Fields> slices;
    for (const auto& event : json.fields().at("traceEvents").list_value().values()) {
      const Fields& fields = event.struct_value().fields();
      if (fields.at("ph").string_value() == "X")
        slices.emplace(fields.at("name").string_value(), fields);
    }
    return slices;
  }
};

TEST_F(Summary, NamesTheHeaderOrOptionForWhichALibrarysCompileMissed) {
  const auto compile = [&](const std::string& flag) {
    return Of(Caller({"flag=-Iinc", "flag=-DA=1", "flag=" + flag, "compile=t.cu"}));
  };
  const std::string first = compile("-DB=1");
  EXPECT_TRUE(Contains(first, "\n  nvrtc             1      0       0        0 "));
  EXPECT_TRUE(Contains(first, "s lost\n"));
  EXPECT_TRUE(Contains(
      first, "s  nvrtc      put\ncujit: why they missed:\n  nvrtc put\n    the cache has nothing"));
  const std::string again = compile("-DB=1");
  EXPECT_TRUE(Contains(again, "\n  nvrtc             0      1       0        0 "));
  EXPECT_EQ(std::ranges::count(again, '\n'), 3) << again;
  EXPECT_TRUE(
      compile("-DB=2").ends_with("  nvrtc put\n    option: -DB=2 now, -DB=1 in the cache\n"));
  files.Write("inc/value.h", "#define VALUE 8\n");
  EXPECT_TRUE(Contains(compile("-DB=2"), "  nvrtc put\n    header: inc/value.h has changed\n"));
}

TEST_F(Summary, NamesAHeaderThatHasChangedAlsoInANewFolder) {
  files.Write("other/value.h", "#define VALUE 8\n");
  Of(Caller({"flag=-I" + files / "inc", "compile=t.cu"}));
  EXPECT_TRUE(Contains(Of(Caller({"flag=-I" + files / "other", "compile=t.cu"})),
                       "\n    header: " + files / "other/value.h has changed\n"));
}

TEST_F(Summary, KillsNoProgramThatMayWriteNoFile) {
  const Words program = {"sh", "-c", R"((ulimit -f 0; "$0" --version && "$1" facts) | cat)",
                         Gcc({})[0], Caller({})[0]};
  EXPECT_EQ(Execute(Served(program, {"--summary"})).out, Execute(Plain(program)).out);
}

TEST_F(Summary, NamesTheFileOrOptionForWhichAProgramsCompileMissed) {
  const auto compile = [&](const std::string& level) {
    return Of(Gcc({"-c", "-I" + files / "inc", level, "c.c"}));
  };
  EXPECT_TRUE(Contains(compile("-O1"), "  gcc c.c\n    the cache has nothing"));
  EXPECT_TRUE(compile("-O2").ends_with("  gcc c.c\n    option: -O2 now, -O1 in the cache\n"));
  files.Write("inc/value.h", "#define VALUE 8\n");
  EXPECT_TRUE(
      Contains(compile("-O2"), "  gcc c.c\n    file: " + files / "inc/value.h has changed\n"));
  files.Write("c.c", "#include <value.h>\nint value(void) { return -VALUE; }\n");
  EXPECT_TRUE(Contains(compile("-O2"), "  gcc c.c\n    source: the input has changed\n"));
}

TEST_F(Summary, SaysWhatWasNotServedOrNotKeptAndWhy) {
  EXPECT_TRUE(
      Contains(Of(Gcc({"-c", "-Iinc", "-save-temps", "c.c"})),
               "cujit: gcc was not served: cujit cannot cache a compile with -save-temps\n"));
  EXPECT_TRUE(
      Contains(Of(Gcc({"-c", "c.c"})), "cujit: gcc was not kept: the compile failed (c.c)\n"));
  files.Write("now.c", "const char* now = __TIME__;\n");
  EXPECT_TRUE(Contains(Of(Gcc({"-c", "now.c"})),
                       "gcc was not kept: it read the time, as for __TIME__ (now.c)\n"));
  EXPECT_TRUE(Contains(Of(Caller({"compile=k.cu"}), {"--skip=nvrtc"}),
                       "cujit: nvrtc was not served: --only or --skip leaves it out\n"));
  environment.emplace_back("NVRTC_APPEND_FLAGS=-DX");
  const std::string local = Of(Caller({"compile=k.cu"}));
  EXPECT_TRUE(local.starts_with("cujit: 0 compiled, 0 hits, 0 joined, 1 compiled locally; "))
      << local;
  EXPECT_TRUE(local.ends_with("cujit: nvrtc was not served: NVRTC_APPEND_FLAGS is set (saxpy)\n"))
      << local;
}

TEST_F(Summary, SaysWhyItHasNothingToCount) {
  EXPECT_TRUE(Contains(Of({"true"}), "cujit: no process used a compiler that cujit serves."));
  EXPECT_TRUE(Contains(Of(Caller({"facts"})), "the program loaded nvrtc and compiled nothing"));
  EXPECT_TRUE(Contains(Of({Runfile("tests/launcher/static_step")}), "is linked statically, so"));
}

TEST_F(Summary, ACompileThatIsDoneTwiceIsTimeLost) {
  for (int time = 0; time < 2; ++time)
    EXPECT_TRUE(Contains(Of(Caller({"twice=k.cu"})), "s lost\n"));
}

TEST_F(Summary, CountsTimeWithinAnotherCompileOnceAndTakesOldClientsLines) {
  const std::string text = OfLog(
      "miss 4000000 -100000\t9000000\t0\t10\t1\t10\tpython\ttriton\tk\t\tnew\n"
      "miss 1000000 -50000\t8000000\t0\t11\t10\t11\tptxas\tptxas\tk\t\tnew\n"
      "miss 2000000 0\t8000000\t0\t10\t1\t12\tpython\ttriton\tother thread\t\tnew\n"
      "hit 500000 3000000\n"
      "damaged line\n");
  EXPECT_EQ(text,
            "cujit: 3 compiled, 1 hits, 0 joined, 0 compiled locally; 4.50 s spent, 2.90 s saved\n"
            "  tool       compiled   hits  joined  locally      spent      saved  (all processes "
            "added up)\n"
            "  library           0      1       0        0     0.50 s     3.00 s\n"
            "  ptxas             1      0       0        0     1.00 s    -0.05 s\n"
            "  triton            2      0       0        0     6.00 s    -0.10 s\n"
            "cujit: the slowest compiles:\n"
            "     4.0 s  triton     k\n"
            "     2.0 s  triton     other thread\n"
            "     1.0 s  ptxas      k\n"
            "cujit: why they missed:\n"
            "  triton k, other thread\n    new\n"
            "  ptxas k\n    new\n");
}

TEST_F(Summary, TheFirstLineHasTheTimeSavedByTheClock) {
  // Each row is a hit of a second: its process, when it has ended, and what it has saved.
  const auto saved = [&](const std::vector<std::array<int, 3>>& hits) {
    std::string lines;
    for (const auto& [process, end, seconds] : hits)
      absl::StrAppend(&lines, "hit 1000000 ", seconds, "000000\t", end, "00000\t0\t", process,
                      "\t1\t", process, "\tp\tt\tk\t\n");
    const std::string text = OfLog(lines);
    return text.substr(text.find("; ") + 2, text.find('\n') - text.find("; ") - 2);
  };
  EXPECT_EQ(saved({{2, 20, 30}, {3, 40, 20}}), "2.00 s spent, 50.00 s saved");
  EXPECT_EQ(saved({{2, 20, 30}, {3, 25, 20}}), "1.50 s spent, 30.00 s saved");
  // Two ranks, and a build with two jobs at a time.
  EXPECT_EQ(saved({{2, 20, 5}, {3, 40, 5}, {2, 60, 5}, {3, 80, 5}}), "4.00 s spent, 10.00 s saved");
  EXPECT_EQ(saved({{2, 20, 5}, {3, 25, 5}, {4, 30, 5}, {5, 35, 5}}), "2.50 s spent, 10.00 s saved");
}

TEST_F(Summary, AHitWithinAMissStillSavesItsTime) {
  EXPECT_TRUE(Contains(OfLog("miss 4000000 -100000\t9000000\t0\t10\t1\t10\tpython\tinductor\tf\t\n"
                             "hit 100000 3000000\t6000000\t0\t10\t1\t10\tpython\ttriton\tk\t\n"
                             "hit 100000 2000000\t7000000\t0\t11\t10\t11\tgcc\tgcc\tk.cpp\t\n"),
                       "; 4.00 s spent, 4.90 s saved\n"));
}

TEST_F(Summary, ATraceHasEveryProcessWithinTheRunAndNamesStayText) {
  const std::string odd = "a\"\\\t\x1b[2J.c";
  files.Write(odd, "int x;\n");
  const std::string text = Of({"sh", "-c", R"("$0" compile=k.cu && "$0" compile=k.cu && "$@")",
                               Caller({})[0], Gcc({})[0], "-c", odd},
                              {"--trace", "trace.json"});
  EXPECT_TRUE(Contains(text, "  gcc a\"\\\\x09\\x1b[2J.c\n"));
  const auto slices = Slices();
  ASSERT_EQ(slices.size() - slices.count("wait for a worker"), 4);
  const double run = slices.lower_bound("sh -c")->second.at("dur").number_value();
  std::set<double> processes;
  double end = 0;
  for (const std::string& name :
       Words{"compile saxpy (nvrtc)", "hit saxpy (nvrtc)", "compile " + odd + " (gcc)"}) {
    ASSERT_EQ(slices.count(name), 1) << name;
    const Fields& slice = slices.find(name)->second;
    EXPECT_GE(slice.at("ts").number_value(), end);
    end = slice.at("ts").number_value() + slice.at("dur").number_value();
    processes.insert(slice.at("pid").number_value());
  }
  EXPECT_LE(end, run);
  EXPECT_EQ(processes.size(), 3);
}

TEST_F(Summary, SlicesThatOverlapWithoutNestingGetRowsOfTheirOwn) {
  OfLog(
      "miss 400 0\t1400\t100\t10\t1\t10\tp\tt\touter\t\n"
      "hit 50 0\t1170\t0\t10\t1\t10\tp\tt\tinner\t\n"
      "joined 400 0\t1600\t0\t10\t1\t10\tp\tt\tacross\t\n"
      "hit 100 0\t2000\t0\t10\t1\t11\tp\tt\tlater\t\n");
  const auto slices = Slices();
  const auto row = [&](const std::string& name) {
    return slices.find(name)->second.at("tid").number_value();
  };
  ASSERT_EQ(slices.size(), 6);
  EXPECT_EQ(row("wait for a worker"), row("compile outer (t)"));
  EXPECT_NE(row("wait for across (t)"), row("compile outer (t)"));
  EXPECT_EQ(row("hit inner (t)"), row("compile outer (t)"));
  EXPECT_EQ(row("hit later (t)"), row("compile outer (t)"));
}

TEST_F(Summary, ATraceReplacesNoOtherFile) {
  for (const char* path : {"k.cu", "-", "", "absent/trace.json"}) {
    const Outcome refused = Execute(Served({"touch", "ran"}, {"--trace", path}));
    EXPECT_EQ(refused.status, 2) << path;
  }
  EXPECT_EQ(Slurp(files / "k.cu"), kSaxpy);
  EXPECT_EQ(FileStamp::Of(files / "ran").inode, 0);
  for (int time = 0; time < 2; ++time)
    EXPECT_EQ(Execute(Served({"false"}, {"--trace", "trace.json"})).status, 1);
  EXPECT_EQ(Slices().count("false"), 1);
}

}  // namespace
}  // namespace cujit::testing
