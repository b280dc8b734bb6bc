// `cujit ls`, `show` and `rm`, and their calls.

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/util/json_util.h>

#include <set>

#include "absl/strings/str_split.h"
#include "tests/support/daemon.h"
#include "tests/support/look_up.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

using absl::StatusCode;

class Entries : public ::testing::Test {
 protected:
  // Looks up an action of `tool`, and on a miss hands in so many bytes. Says what was found.
  std::string Use(const std::string& name, size_t size = 1, double seconds = 1,
                  const std::string& tool = "demo") const {
    v1::CompileWithFilesRequest opening;
    opening.mutable_look_up()->mutable_action()->set_tool(tool);
    opening.mutable_look_up()->mutable_action()->add_arguments(name);
    opening.mutable_description()->set_name(name);
    opening.mutable_description()->set_seconds(seconds);
    const std::string found =
        HandInOnAMiss(Stream(daemon.local_socket(), opening), std::string(size, 'x'));
    return found.substr(0, found.find(':'));
  }

  absl::StatusOr<v1::ListEntriesResponse> List(const std::string& text) const {
    v1::ListEntriesRequest request;
    CHECK(google::protobuf::TextFormat::ParseFromString(text, &request));
    return daemon.client().ListEntries(request);
  }

  // The last column of `cujit ls ARGUMENTS`.
  Strings Names(Strings arguments = {}) const {
    arguments.insert(arguments.begin(), "ls");
    const Outcome listed = daemon.Run(arguments);
    EXPECT_EQ(listed.status, 0) << listed.err;
    const Strings lines = absl::StrSplit(listed.out, '\n', absl::SkipEmpty());
    Strings names;
    for (size_t i = 1; i + 1 < lines.size(); ++i)
      names.push_back(lines[i].substr(lines[i].rfind("  ") + 2));
    return names;
  }

  Daemon daemon;
  const Scratch& files = daemon.scratch();
};

TEST_F(Entries, AreSortedAndChosenByToolSizeAgeUseAndCompileTime) {
  for (const auto& [name, size, seconds, tool] :
       {std::tuple("a", 2000, 3.0, "one"), {"b", 3000, 1.0, "two"}, {"c", 1000, 2.0, "one"}}) {
    ASSERT_EQ(Use(name, size, seconds, tool), "miss");
    const int64_t made = absl::ToUnixMillis(absl::Now());
    ASSERT_TRUE(Eventually([&] { return absl::ToUnixMillis(absl::Now()) > made; }));
  }
  ASSERT_EQ(Use("b", 0, 0, "two"), "hit");
  for (int start = 0; start < 2; ++start) {
    EXPECT_EQ(Names(), (Strings{"b", "c", "a"}));
    EXPECT_EQ(Names({"--sort", "age"}), (Strings{"c", "b", "a"}));
    EXPECT_EQ(Names({"--sort", "size"}), (Strings{"b", "a", "c"}));
    EXPECT_EQ(Names({"--sort", "time", "-r"}), (Strings{"b", "c", "a"}));
    EXPECT_EQ(Names({"--sort", "time", "-n", "1"}), (Strings{"a"}));
    EXPECT_EQ(Names({"--tool", "one"}), (Strings{"c", "a"}));
    EXPECT_EQ(Names({"--larger-than", "2K"}), (Strings{"b"}));
    EXPECT_EQ(Names({"--slower-than", "1.5", "--user", std::to_string(geteuid())}),
              (Strings{"c", "a"}));
    for (const char* flag : {"--older-than", "--unused-for"}) {
      EXPECT_EQ(Names({flag, "1d"}), Strings());
      EXPECT_EQ(Names({flag, "1us"}).size(), 3);
    }
    EXPECT_EQ(Names({"--user", "cert:nobody"}), Strings());
    EXPECT_TRUE(daemon.Run({"ls", "-n", "2"})
                    .out.ends_with("3 entries, 5.9 KiB; 2 shown (--limit 0 shows all)\n"));
    daemon.Restart();
  }
}

TEST_F(Entries, PagesGiveEachEntryOnceEvenWhereTheOrderTies) {
  for (int i = 0; i < 7; ++i) ASSERT_EQ(Use(std::to_string(i)), "miss");
  std::multiset<std::string> seen;
  std::vector<int> sizes;
  for (std::string token; sizes.empty() || !token.empty();) {
    const auto page = List("order: ENTRY_ORDER_SIZE page_size: 3 page_token: '" + token + "'");
    ASSERT_TRUE(page.ok()) << page.status();
    EXPECT_EQ(page->total_entries(), 7);
    for (const v1::CacheEntry& entry : page->entries()) seen.insert(entry.name());
    sizes.push_back(page->entries_size());
    token = page->next_page_token();
  }
  EXPECT_EQ(sizes, (std::vector{3, 3, 1}));
  EXPECT_EQ(seen, (std::multiset<std::string>{"0", "1", "2", "3", "4", "5", "6"}));
}

TEST_F(Entries, ShowTakesAShortIdOrTheDigestThatACompileHasPrinted) {
  files.Write("inc/value.h", "#define VALUE 7\n");
  files.Write("put.cu",
              "#include <value.h>\n__global__ void put(int* x) { int unused; *x = VALUE; }");
  const std::string printed =
      daemon.Run({"compile", "put.cu", "-Iinc", "--arch=sm_90", "-o", "k.cubin"}).out;
  const std::string digest = printed.substr(printed.find("digest ") + 7, 64);
  const v1::ListEntriesResponse all = *List("");
  ASSERT_EQ(all.entries_size(), 1);
  EXPECT_EQ(all.entries(0).size_bytes(), Slurp(files / "k.cubin").size());
  const Outcome shown = daemon.Run({"show", all.entries(0).id().substr(0, 4)});
  for (const std::string& part :
       Strings{"name          put.cu\n", "tool          nvrtc\n", "sm_90", digest,
               "depends on    inc/value.h\n", "\"unused\" was declared"})
    EXPECT_TRUE(Contains(shown.out, part));
  EXPECT_EQ(daemon.Run({"show", digest}).out, shown.out);
  for (const int digits : {9, 17})
    EXPECT_EQ(daemon.Run({"show", absl::AsciiStrToUpper(digest.substr(0, digits))}).out, shown.out);
  std::string mistyped = digest;
  mistyped.back() = digest.back() == '0' ? '1' : '0';
  for (const std::string& id : {mistyped, all.entries(0).id() + "0"})
    EXPECT_TRUE(Contains(daemon.Run({"rm", id}).err, "no entry " + id));
  EXPECT_EQ(List("")->entries_size(), 1);
}

TEST_F(Entries, ASourceWithNoNameOfItsOwnIsCalledAfterItsKernel) {
  v1::CompileRequest request = Request({"namespace n { __global__ void scale(float*) {} }"});
  request.mutable_inputs(0)->clear_name();
  for (int time = 0; time < 2; ++time) EXPECT_EQ(daemon.Compile(request)->name(), "n::scale");
  EXPECT_EQ(Names(), Strings{"n::scale"});
}

TEST_F(Entries, ARemovedEntryMissesUnderEveryFolderAndItsOutputGoes) {
  files.Write("put.cu", "#include <value.h>\n__global__ void put(int* x) { *x = VALUE; }");
  files.Write("one/inc/value.h", "#define VALUE 7\n");
  files.Write("two/inc/value.h", "#define VALUE 7\n");
  const auto compile = [&](const std::string& folder) {
    return daemon.Run({"compile", "put.cu", "-I" + files / folder + "/inc", "--arch=sm_90"}).out;
  };
  const std::string printed = compile("one");
  ASSERT_TRUE(compile("two").starts_with("hit"));
  const std::string digest = printed.substr(printed.find("digest ") + 7, 64);
  const v1::CacheEntry entry = List("")->entries(0);
  v1::EntryFilter filter;
  filter.add_ids(entry.id());
  const v1::RemoveEntriesResponse removed = *daemon.client().RemoveEntries(filter);
  EXPECT_EQ(removed.entries(), 2);
  EXPECT_EQ(removed.freed_bytes(), entry.size_bytes());
  EXPECT_EQ(daemon.Stats().store().entries(), 0);
  EXPECT_TRUE(absl::IsNotFound(daemon.client().GetArtifact(digest).status()));
  EXPECT_TRUE(Contains(compile("one"), "it was compiled before, but it was evicted or removed"));
}

TEST_F(Entries, RemovingSparesOtherHeadersAndOutputsThatOthersShare) {
  files.Write("put.cu", "#include \"value.h\"\n__global__ void put(int* x) { *x = VALUE; }");
  const auto compile = [&](const std::string& header) {
    files.Write("value.h", header);
    return daemon.Run({"compile", "put.cu", "--arch=sm_90"}).out.substr(0, 4);
  };
  ASSERT_EQ(compile("#define VALUE 7\n"), "miss");
  const std::string first = List("")->entries(0).id();
  ASSERT_EQ(compile("#define VALUE (7)\n"), "miss");
  EXPECT_EQ(daemon.Run({"rm", first}).out, "removed 1 entries, which frees 0 B\n");
  daemon.Restart();
  EXPECT_EQ(compile("#define VALUE (7)\n"), "hit:");
  EXPECT_EQ(compile("#define VALUE 7\n"), "miss");
}

TEST_F(Entries, RemovingSparesAnOutputThatIsTheLastOfMany) {
  ASSERT_EQ(Use("one", 1, 1, "other"), "miss");
  std::string outputs;
  for (int i = 0; i < 20; ++i)
    absl::StrAppend(&outputs, "outputs { name: 'out", i, "' data: '", i, "' } ");
  Stream many(daemon.local_socket(), LookUpOf("many"));
  ASSERT_EQ(NextOf(many), "lease");
  many.HandIn("outcome { " + outputs + "outputs { name: 'shared' data: 'x' } }");
  ASSERT_EQ(NextOf(many), "miss: 0");
  EXPECT_EQ(daemon.Run({"rm", "--tool", "other"}).out, "removed 1 entries, which frees 0 B\n");
  daemon.Restart();
  Stream again(daemon.local_socket(), LookUpOf("many"));
  EXPECT_EQ(NextOf(again), "hit: 0");
}

TEST_F(Entries, AMistakeRemovesNothing) {
  // Enough that two ids surely start alike.
  std::set<std::string> starts;
  std::string shared;
  int count = 0;
  while (shared.empty()) {
    for (int i = 0; i < 100; ++i) ASSERT_EQ(Use(std::to_string(count++)), "miss");
    starts.clear();
    const v1::ListEntriesResponse all = *List("page_size: 20000");
    for (const v1::CacheEntry& entry : all.entries()) {
      if (!starts.insert(entry.id().substr(0, 4)).second) shared = entry.id().substr(0, 4);
    }
  }
  const std::string real = List("")->entries(0).id();
  for (const auto& [arguments, status, said] : std::vector<std::tuple<Strings, int, std::string>>{
           {{"rm"}, 2, "needs an ID"},
           {{"rm", "--tool", ""}, 2, "--tool needs a name"},
           {{"rm", "--older-than", "soon"}, 2, "is not a time"},
           {{"rm", "--user", "no such user"}, 2, "there is no user"},
           {{"rm", real, "abc"}, 2, "4 to 64 hex digits"},
           {{"rm", real, ""}, 2, "4 to 64 hex digits"},
           {{"rm", real, shared}, 2, "give more digits"},
           {{"rm", real, "0000000000000000"}, 1, "no entry 0000000000000000"},
           {{"ls", "--sort", "name"}, 2, "is not one of"},
           {{"ls", "--page-token", "x"}, 2, "page_token"}}) {
    const Outcome outcome = daemon.Run(arguments);
    EXPECT_EQ(outcome.status, status) << arguments.back();
    EXPECT_TRUE(Contains(outcome.err, said));
  }
  EXPECT_TRUE(HasStatus(daemon.client().RemoveEntries({}).status(), StatusCode::kInvalidArgument));
  EXPECT_EQ(Names({"--limit", "0"}).size(), count);
  EXPECT_TRUE(
      daemon.Run({"rm", "--tool", "demo"}).out.starts_with(absl::StrCat("removed ", count)));
  EXPECT_EQ(daemon.Run({"ls"}).out, "0 entries, 0 B\n");
}

TEST_F(Entries, ANameStaysTextInATerminalAndInJson) {
  ASSERT_EQ(Use("\x1b[2J\"\n\xc2\x9b\xe2\x80\xae\xff\xc3\xa9"), "miss");
  const std::string spelt = "\\x1b[2J\"\\x0a\\xc2\\x9b\\xe2\\x80\\xae\\xff\xc3\xa9";
  EXPECT_EQ(Names(), Strings{spelt});
  EXPECT_TRUE(Contains(daemon.Run({"show", List("")->entries(0).id()}).out, spelt + "\n"));
  google::protobuf::Struct json;
  ASSERT_TRUE(
      google::protobuf::util::JsonStringToMessage(daemon.Run({"ls", "--json"}).out, &json).ok());
  EXPECT_EQ(json.fields()
                .at("entries")
                .list_value()
                .values(0)
                .struct_value()
                .fields()
                .at("name")
                .string_value(),
            "\x1b[2J\"\n\xc2\x9b\xe2\x80\xae\xef\xbf\xbd\xc3\xa9");
}

TEST_F(Entries, KeepTheirNamesThroughAnExport) {
  ASSERT_EQ(Use("kept", 10, 4), "miss");
  const v1::CacheEntry before = List("")->entries(0);
  for (const Strings& step : {Strings{"export", "all.cujit"}, {"clear"}, {"import", "all.cujit"}})
    ASSERT_EQ(daemon.Run(step).status, 0);
  v1::CacheEntry after = List("")->entries(0);
  after.set_used_at(before.used_at());
  EXPECT_EQ(after.DebugString(), before.DebugString());
}

}  // namespace
}  // namespace cujit::testing
