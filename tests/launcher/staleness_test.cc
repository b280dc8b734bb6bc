// Whatever a compiler's result rests on, a change to it is seen.

#include <filesystem>
#include <random>

#include "absl/strings/str_format.h"
#include "tests/launcher/builds.h"
#include "tests/support/fake_driver.h"

namespace cujit::testing {
namespace {

namespace fs = std::filesystem;

class Staleness : public Builds {
 protected:
  Staleness() {
    Write("second/value.h", Value(1));
    Write("c.c", "#include <value.h>\nint value = VALUE;\n");
    Write("k.cu", "#include <value.h>\nextern \"C\" __global__ void k(int* x) { *x = VALUE; }\n");
  }

  void WriteScript(std::string_view name, std::string_view text) const {
    fs::permissions(Write(name, absl::StrCat("#!/bin/sh\n", text, "\n")), fs::perms::owner_all);
  }

  // One of the edits that a tree of headers can suffer.
  void Edit(std::mt19937& random) const;
  void ExpectRightUnderRandomEdits(const Words& build, const std::string& source, int rounds);

  const Words gcc = Gcc({"-c", "-Ifirst", "-Isecond", "c.c"});
  const Words cubin = Nvcc({"-cubin", "-Ifirst", "-Isecond", "k.cu"});
};

TEST_F(Staleness, AnEditThatKeepsSizeAndTimeMissesAndGoingBackHits) {
  const std::string header = folder + "/second/value.h";
  ASSERT_TRUE(Eventually([&] { return FileStamp::Of(header).Settled(); }));
  ExpectMissThenHit(gcc);
  const fs::file_time_type time = fs::last_write_time(header);
  fs::last_write_time(Write("second/value.h", Value(2)), time);
  EXPECT_EQ(Build(gcc), "miss");
  Write("second/value.h", Value(1));
  EXPECT_EQ(Build(gcc), "hit");
}

TEST_F(Staleness, AHeaderThatAppearsEarlierInTheSearch) {
  for (const Words& build : {gcc, cubin}) {
    EXPECT_EQ(Run(build), "miss");
    Write("first/value.h", Value(2));
    EXPECT_EQ(Run(build), "miss");
    fs::remove_all(folder + "/first");
    EXPECT_EQ(Run(build), "hit");
  }
}

TEST_F(Staleness, AHeaderThatOnlyOnePassReads) {
  Write("k.cu", R"(
#ifdef __CUDA_ARCH__
#include "device.h"
#else
#include "host.h"
#endif
__host__ __device__ int value() { return VALUE; }
__global__ void k(int* x) { *x = value(); }
)");
  const Words build = Nvcc({"-c", "k.cu"});
  Write("device.h", Value(1));
  Write("host.h", Value(1));
  EXPECT_EQ(Build(build), "miss");
  for (const char* header : {"host.h", "device.h"}) {
    Write(header, Value(2));
    EXPECT_EQ(Build(build), "miss") << header;
  }
}

TEST_F(Staleness, ASourcesTimeCountsWhereLineInformationHasIt) {
  const Words with_lines = Joined(cubin, {"-lineinfo"});
  ExpectMissThenHit(with_lines);
  EXPECT_EQ(Run(Joined(cubin, {"-o", "plain.cubin"})), "miss");
  fs::last_write_time(folder + "/k.cu", fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_EQ(Build(with_lines), "miss");
  EXPECT_EQ(Run(Joined(cubin, {"-o", "plain.cubin"})), "hit");
}

TEST_F(Staleness, OptionFiles) {
  Write("c.c", "int value = VALUE;\n");
  Write("k.cu", "__global__ void k(int* x) { *x = VALUE; }\n");
  for (const Words& build :
       {Gcc({"@options", "-c", "c.c"}), Nvcc({"-optf", "options", "-ptx", "k.cu"})}) {
    Write("options", "-DVALUE=1");
    ExpectMissThenHit(build);
    Write("options", "-DVALUE=2");
    EXPECT_EQ(Build(build), "miss");
  }
}

TEST_F(Staleness, TheVariablesThatAreReadAndNoOthers) {
  Write("other/value.h", Value(2));
  const Words build = Gcc({"-c", "c.c"});
  environment.emplace_back("CPATH=second");
  EXPECT_EQ(Build(build), "miss");
  environment.back() = "CPATH=other";
  EXPECT_EQ(Build(build), "miss");
  environment =
      Joined(environment, {"HOME=/nowhere", "RANK=3", "TERM=vt100", "PATH=/bin:/usr/bin"});
  EXPECT_EQ(Build(build), "hit");

  EXPECT_EQ(Build(cubin), "miss");
  environment.emplace_back("NVCC_PREPEND_FLAGS=-Iother");
  EXPECT_EQ(Build(cubin), "miss");
}

TEST_F(Staleness, APartOfTheCompilerThatIsReplaced) {
  const std::string ptxas = folder + "/ptxas";
  Write("k.ptx", ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n");
  const Words build = {ptxas, "-arch=sm_80", "k.ptx", "-o", "k.cubin"};
  for (const std::string& real : {Pinned("ptxas"), InWheel("pip-12.9", "cuda_nvcc/bin/ptxas")}) {
    fs::remove(ptxas);
    fs::copy_file(real, ptxas);
    fs::permissions(ptxas, fs::perms::owner_all);
    ExpectMissThenHit(build);
  }

  const Words with_own_parts = Joined(gcc, {"-Bparts/"});
  EXPECT_EQ(Build(with_own_parts), "miss");
  fs::create_directory(folder + "/parts");
  fs::create_symlink(Pinned("x86_64-conda-linux-gnu-as"), folder + "/parts/as");
  EXPECT_EQ(Build(with_own_parts), "miss");
}

TEST_F(Staleness, NativeIsWhatTheMachineSaysNow) {
  ExpectMissThenHit(Joined(gcc, {"-march=native"}));
  // nvcc asks a program of its own, which asks the driver.
  const Words native = Joined(cubin, {"-arch=native"});
  const Words before = environment;
  varies = [](const std::string& path) { return path.ends_with("libcuda.so.1.log"); };
  for (const char* gpu : {"80", "90"}) {
    const FakeDriver driver(absl::StrCat("13000 ", gpu));
    for (const std::string name : {"libcuda.so.1", "libcuda.so.1.conf"})
      Write("driver/" + name, Slurp(fs::path(driver.path()).replace_filename(name)));
    environment =
        Joined(before, {"LD_LIBRARY_PATH=" + folder + "/driver:" + PinnedToolkit() + "/lib"});
    ExpectMissThenHit(native);
  }
}

TEST_F(Staleness, AResultThatHasTheTimeIsNotKept) {
  varies = [](const std::string&) { return true; };
  Write("second/value.h", "#define JOIN(a, b) a##b\n#define VALUE sizeof JOIN(__TI, ME__)\n");
  for (const Words& build : {gcc, Clang({"-c", "-Isecond", "c.c"}), cubin})
    EXPECT_EQ(Build(build), "time_macro");
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

TEST_F(Staleness, NorIsOneForWhichFileTimesWereCompared) {
  Write("c.c", "#pragma GCC dependency \"k.cu\"\n");
  EXPECT_EQ(Build(gcc), "time_macro");
  Write("c.c", "int value = VALUE;\n");
  ASSERT_EQ(
      Execute(InFolder(Plain(Clang({"-xc-header", "second/value.h", "-o", "value.pch"})))).status,
      0);
  EXPECT_EQ(Build(Clang({"-include-pch", "value.pch", "-c", "c.c"})), "time_macro");
}

TEST_F(Staleness, AResultOfAChildThatCannotBeTracedIsNotKept) {
  const std::string assembler = Pinned("x86_64-conda-linux-gnu-as");
  const Words build = Joined(gcc, {"-Bparts/"});
  WriteScript("parts/as", absl::StrCat("exec ", assembler, " \"$@\""));
  EXPECT_EQ(Build(build), "untraced");
  fs::remove(folder + "/parts/as");
  fs::copy_file(Runfile("tests/launcher/static_step"), folder + "/parts/as");
  environment.push_back("REAL_STEP=" + assembler);
  EXPECT_EQ(Build(build), "untraced");
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

TEST_F(Staleness, AResultWhoseFilesChangedUnderTheCompilerIsNotKept) {
  const std::string source = absl::StrCat("#include <value.h>\nint value = VALUE;\n", kSlow);
  const Words build = Gxx({"-c", "-Isecond", "slow.cc"});
  for (const auto& [name, text] :
       {std::pair("second/value.h", Value(2)), std::pair("slow.cc", source + "int more = 1;\n")}) {
    Write("slow.cc", source);
    HeldCompile compile(InFolder(Served(build)));
    Write(name, text);
    EXPECT_EQ(compile.Finish().status, 0);
  }
  EXPECT_EQ(Fallbacks(), "files_changed: 2");
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
}

void Staleness::Edit(std::mt19937& random) const {
  const auto pick = [&](const Words& words) { return words[random() % words.size()]; };
  const std::string name = pick({"a", "b", "c"});
  const std::string place = pick({".", "first", "second"});
  const std::string path = absl::StrCat(place, "/", name, ".h");
  const auto number = static_cast<unsigned>(random() % 2);
  const std::string text = absl::StrFormat("#undef %s\n#define %s %d\n", name, name, number + 1);
  fs::remove(folder + "/" + path);
  switch (random() % 6) {
    case 0:
      Write(path, text);
      break;
    case 1:
      Write(path, absl::StrCat("#pragma once\n", text, "#if __has_include_next(<", name,
                               ".h>)\n#include_next <", name, ".h>\n#endif\n"));
      break;
    case 2:
      fs::create_directories(folder + "/" + place);
      fs::create_symlink(folder + absl::StrCat("/linked", number, ".h"), folder + "/" + path);
      break;
    case 3:
      Write(absl::StrCat("linked", number, ".h"), text);
      break;
    case 4:
      if (place != ".") fs::remove_all(folder + "/" + place);
      break;
    default:
      break;
  }
}

void Staleness::ExpectRightUnderRandomEdits(const Words& build, const std::string& source,
                                            int rounds) {
  std::string text = "enum { a, b, c };\n";
  for (const char* name : {"\"a.h\"", "<b.h>", "\"c.h\""})
    absl::StrAppendFormat(&text, "#if __has_include(%s)\n#include %s\n#endif\n", name, name);
  Write(source,
        text + (source.ends_with(".cu") ? "__device__ " : "") + "int value[] = {a, b, c};\n");
  std::mt19937 random(rounds);  // NOLINT(bugprone-random-generator-seed): the same edits each time.
  std::map<std::string, int> verdicts;
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Edit(random);
    ++verdicts[Build(Joined(build, {"-MD", "-Ifirst", "-I" + folder + "/second", source}))];
  }
  EXPECT_GE(verdicts["hit"], rounds / 8);
  EXPECT_GE(verdicts["miss"], rounds / 8);
}

TEST_F(Staleness, GccUnderRandomEdits) { ExpectRightUnderRandomEdits(Gcc({"-c"}), "r.c", 200); }
TEST_F(Staleness, ClangUnderRandomEdits) { ExpectRightUnderRandomEdits(Clang({"-c"}), "r.c", 60); }
TEST_F(Staleness, NvccUnderRandomEdits) { ExpectRightUnderRandomEdits(Nvcc({"-ptx"}), "r.cu", 24); }

}  // namespace
}  // namespace cujit::testing
