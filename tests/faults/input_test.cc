// Broken binaries, and text that must stay text.

#include <elf.h>

#include <cstring>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "tests/support/daemon.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

template <typename T>
T At(const std::string& bytes, size_t offset) {
  T value;
  std::memcpy(&value, &bytes.at(offset), sizeof value);
  return value;
}

template <typename T>
std::string With(std::string bytes, size_t offset, T value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
  return bytes;
}

class Broken : public ::testing::Test {
 protected:
  // Links it with code that calls it.
  Reply Link(const std::string& input) const {
    return daemon.Compile(Request({caller, input}, "arch: 'sm_90a'"));
  }

  const Daemon daemon{{.flags = {"--compile-timeout=3s"}}};
  const std::string caller = MakeRelocatable(kCaller);
  const std::string cubin = MakeRelocatable(kCallee);
  const std::string fatbin = Slurp("tests/data/callee.fatbin");
};

TEST_F(Broken, ATruncatedInputIsNamedAndNoWorkerSeesIt) {
  for (const std::string& whole :
       {cubin, fatbin, Slurp("tests/data/callee.o"), Slurp("tests/data/libcallee.a")}) {
    ASSERT_TRUE(Succeeds(Link(whole)));
    const uint64_t compiles = daemon.Stats().compiles();
    for (size_t i = 1; i <= 30; ++i) {
      const Reply reply = Link(whole.substr(0, whole.size() * i / 31));
      EXPECT_TRUE(IsRejected(reply, "in2: "));
      EXPECT_TRUE(IsRejected(reply, "cut short"));
    }
    EXPECT_EQ(daemon.Stats().compiles(), compiles);
  }
}

TEST_F(Broken, AGarbledTableIsNamedAndNoWorkerSeesIt) {
  const auto header = At<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](uint32_t type) {
    size_t offset = header.e_shoff;
    while (At<Elf64_Shdr>(cubin, offset).sh_type != type) offset += sizeof(Elf64_Shdr);
    return offset;
  };
  const size_t symbols = section(SHT_SYMTAB);
  const size_t symbol = At<Elf64_Shdr>(cubin, symbols).sh_offset + sizeof(Elf64_Sym);
  const std::string packed = Slurp("tests/data/finished.fatbin");
  constexpr size_t kEntry = 16;
  constexpr size_t kUnpackedSize = kEntry + 56;
  const std::pair<std::string, const char*> cases[] = {
      {With<uint64_t>(cubin, offsetof(Elf64_Ehdr, e_shoff), 1 << 30), "the section table"},
      {With<uint16_t>(cubin, offsetof(Elf64_Ehdr, e_shstrndx), 999), "section names"},
      {With<uint64_t>(cubin, symbols + offsetof(Elf64_Shdr, sh_size), -1), "a section"},
      {With<uint32_t>(cubin, symbols + offsetof(Elf64_Shdr, sh_link), 999), "damaged"},
      {With<uint64_t>(cubin, symbols + offsetof(Elf64_Shdr, sh_entsize), 0), "symbol table"},
      {With<uint32_t>(cubin, symbol + offsetof(Elf64_Sym, st_name), 1 << 30), "a name"},
      {With<uint16_t>(cubin, symbol + offsetof(Elf64_Sym, st_shndx), 999), "a symbol"},
      {With<uint32_t>(fatbin, kEntry + 4, 0), "a fatbin entry has no header"},
      {With<uint64_t>(fatbin, kEntry + 8, 1 << 30), "a fatbin image"},
      {With<uint64_t>(packed, kUnpackedSize, 1 << 30), "does not decompress"},
      {With<uint64_t>(packed, kUnpackedSize, 16), "does not decompress"}};
  for (const auto& [input, cause] : cases) {
    const Reply reply =
        daemon.Compile(Request({input}, input[0] == cubin[0] ? "" : "arch: 'sm_80'"));
    EXPECT_TRUE(IsRejected(reply, "in1: "));
    EXPECT_TRUE(IsRejected(reply, cause));
  }
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

// Garbled machine code cannot be told from sound, so a link may succeed.
TEST_F(Broken, RandomDamageEndsInALinkOrAnErrorAndHurtsNoOtherRequest) {
  const std::string sound = Link(cubin)->binary();
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): it must repeat.
  for (const std::string& whole : {cubin, fatbin}) {
    int rejected = 0;
    for (int i = 0; i < 80; ++i) {
      std::string garbled = whole;
      for (int j = 0; j < 3; ++j) garbled[random() % garbled.size()] = static_cast<char>(random());
      const Reply reply = Link(garbled);
      if (reply.ok()) {
        rejected += !reply->success();
        EXPECT_EQ(reply->success(), reply->error().empty());
      } else {
        EXPECT_TRUE(Contains(reply.status().message(),
                             absl::IsInternal(reply.status()) ? "crashed" : "--compile-timeout"));
      }
    }
    EXPECT_GT(rejected, 0);
  }
  ASSERT_TRUE(daemon.client().Clear().ok());
  EXPECT_TRUE(Link(cubin)->binary() == sound);
}

TEST(Sound, CubinsOfOldAndNewToolkitsAreNotTakenForDamaged) {
  const std::string source =
      "__device__ int table[9] = {1};\n"
      "__global__ void show(int* x) { __shared__ int s[8]; s[*x] = table[*x]; printf(\"%d\", *s); "
      "}";
  for (const auto& [toolkit, arch] : {std::pair("conda-12.0", "sm_90a"), {"pip-13.5", "sm_120"}}) {
    const Daemon daemon({.toolkits = {OtherToolkit(toolkit)}});
    const std::string target = absl::StrCat("arch: '", arch, "' ");
    for (const char* linking : {"", "relocatable_device_code: true "}) {
      for (const char* detail : {"lineinfo: true", "debug: true"}) {
        const std::string cubin =
            daemon.Make(Request({source}, absl::StrCat(target, linking, detail)));
        EXPECT_TRUE(Succeeds(daemon.Compile(Request({cubin}, target))))
            << toolkit << linking << detail;
      }
    }
  }
}

TEST(AsPeopleSaveIt, SourcesAndHeadersGiveTheCleanResultThroughTheApi) {
  const Daemon daemon;
  const std::string clean = std::string(kSaxpy) + "\n";
  const std::string cubin = MakeCubin(clean);
  for (const std::string& saved :
       {"\xef\xbb\xbf" + clean, absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
        clean + std::string(3, '\0'), "// caf\xe9\n" + clean, "// 日本語\n" + clean,
        "// \x95\x5c\n" + clean.substr(clean.find("extern")), Utf16(clean, false),
        Utf16(clean, true)}) {
    const std::string path = daemon.scratch().Write("mes en-têtes/k.txt", saved);
    v1::CompileRequest carried = Request({"#include <k.h>\n"});
    v1::Header& header = *carried.mutable_inputs(0)->add_headers();
    header.set_name("k.h");
    header.set_data(saved);
    for (const auto& request :
         {Request({saved}), carried, Request({"#include \"" + path + "\"\n"})})
      EXPECT_TRUE(daemon.Make(request) == cubin) << saved.substr(0, 12);
  }
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({Utf16(clean, false).substr(2)})), "UTF-16"));
}

TEST(AsPeopleSaveIt, ATargetOrADigestMayBeTypedAnyWay) {
  const Daemon daemon;
  daemon.scratch().Write("k.cu", kSaxpy);
  for (const auto& [typed, sm] :
       {std::pair("90", "90"), {"9.0", "90"}, {"SM_90", "90"}, {"sm_90a", "90a"}}) {
    const std::string cubin = MakeCubin(kSaxpy, sm);
    EXPECT_TRUE(daemon.Run({"compile", "k.cu", "--arch", typed, "-o", "-"}).out == cubin) << typed;
    const Reply reply = daemon.Compile(Request({kSaxpy}, absl::StrCat("arch: '", typed, "'")));
    ASSERT_TRUE(Succeeds(reply));
    const std::string digest = absl::AsciiStrToUpper(reply->digest());
    EXPECT_TRUE(daemon.client().GetArtifact(digest)->binary() == cubin);
    EXPECT_TRUE(daemon.Run({"fetch", digest, "-o", "-"}).out == cubin);
  }
  const std::string output = daemon.scratch().Write("out", "precious");
  EXPECT_EQ(daemon.Run({"fetch", std::string(64, 'A'), "-o", output}).status, 1);
  EXPECT_EQ(Slurp(output), "precious");
}

TEST(UsersText, StaysTextInTheLogInJsonAndInFlags) {
  const Daemon daemon;
  const std::string name = "a\" outcome=hit\ncompile %s%n \x1b[2J\\.cu";
  daemon.scratch().Write(name, "oops");
  const Outcome outcome = daemon.Run({"compile", name, "--arch", "sm_90", "--json"});
  EXPECT_EQ(outcome.status, 1);
  google::protobuf::Struct json;
  ASSERT_TRUE(google::protobuf::json::JsonStringToMessage(outcome.out, &json).ok()) << outcome.out;
  const auto& step = json.fields().at("steps").list_value().values(0).struct_value();
  EXPECT_EQ(step.fields().at("inputs").list_value().values(0).string_value(), name);
  EXPECT_TRUE(Contains(daemon.Log(), R"(name="a\" outcome=hit\)"));
  EXPECT_FALSE(Contains(daemon.Log(), "\x1b"));
  EXPECT_FALSE(Contains(daemon.Log(), "\ncompile"));

  // As a flag of its own, the second word would define the macro.
  EXPECT_TRUE(Succeeds(
      daemon.Compile(Request({std::string("#ifdef SMUGGLED\n#error\n#endif\n") + kSaxpy},
                             "define_macro: 'A=1 -DSMUGGLED' include_path: '/a -DSMUGGLED'"))));
}

}  // namespace
}  // namespace cujit::testing
