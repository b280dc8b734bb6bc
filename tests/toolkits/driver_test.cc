// The decisions that depend on a driver, with a fake one. tests/gpu runs the real one.

#include "tests/support/daemon.h"
#include "tests/support/fake_driver.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

TEST(Driver, QuestionsAreAnsweredFromMemoryAndCreateNoContext) {
  const FakeDriver driver("13000 90 90");
  const Daemon daemon({.driver = driver.path()});
  for (int i = 0; i < 3; ++i) {
    const v1::GetCapabilitiesResponse node = daemon.Capabilities();
    EXPECT_EQ(node.driver().version(), "13.0");
    EXPECT_EQ(node.gpus_size(), 2);
    EXPECT_EQ(node.default_arch(), "sm_90");
    EXPECT_EQ(daemon.CanLink(Request({MakePtx(kSaxpy)}, "", "linker: BACKEND_DRIVER")).route(),
              v1::ROUTE_DRIVER);
  }
  EXPECT_EQ(daemon.Stats().workers().started(), 0);
  EXPECT_TRUE(daemon.Make(Request({kSaxpy}, "arch: ''")) == MakeCubin(kSaxpy));
  EXPECT_EQ(driver.Events(), "init\n");
}

TEST(Driver, WithNoGpuOrUnlikeGpusTheErrorSaysWhatToPass) {
  for (const auto& [settings, advice] :
       NamedTexts{{"13000", "no GPU to take it from. Pass one, such as --arch"},
                  {"13000 90 80", "Pass --arch sm_80 or --arch sm_90"}}) {
    const FakeDriver driver(settings);
    const Daemon daemon({.driver = driver.path()});
    EXPECT_EQ(daemon.Capabilities().default_arch(), "");
    EXPECT_TRUE(IsMistake(daemon.Compile(Request({kSaxpy}, "arch: ''")), advice));
  }
}

TEST(Driver, ItsLinkerIsRefusedWhereItCannotRun) {
  const v1::CompileRequest request = Request({MakePtx(kSaxpy)}, "", "linker: BACKEND_DRIVER");
  EXPECT_TRUE(IsRejected(Daemon({.driver = "/no/libcuda.so.1"}).Compile(request),
                         "there is no CUDA driver"));
  const FakeDriver driver("13000");
  EXPECT_TRUE(
      IsRejected(Daemon({.driver = driver.path()}).Compile(request), "CUDA_ERROR_NO_DEVICE"));
}

TEST(Driver, ItLinksWhereThereIsNoNvJitLinkAndThenGivesItsContextUp) {
  const FakeDriver driver("13000 90");
  const Daemon daemon({.toolkits = {OtherToolkit("conda-13.0.48")}, .driver = driver.path()});
  EXPECT_EQ(daemon.Capabilities().linker(), v1::BACKEND_DRIVER);
  EXPECT_EQ(daemon.Capabilities().recommended_format(), v1::KIND_PTX);
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({MakeLtoIr(kSaxpy)})),
                         "in1 is LTO-IR, which the driver cannot link. Send PTX"));
  EXPECT_EQ(driver.Events(), "init\n");

  const Reply reply = daemon.Compile(Request({MakePtx(kCaller), MakePtx(kCallee)}));
  ASSERT_TRUE(Succeeds(reply));
  EXPECT_EQ(reply->backend(), v1::BACKEND_DRIVER);
  EXPECT_EQ(driver.Events(), "init\ninit\ncontext\n");
  // Long before other workers' minute is up.
  EXPECT_TRUE(Eventually([&] { return ChildrenOf(daemon.pid()).empty(); }));
}

// nvJitLink 12.4 reads PTX up to 8.4, and the driver up to 9.0.
class OldLinker : public ::testing::Test {
 protected:
  std::string OldLtoIr(const std::string& source) const {
    return daemon.Make(Request({source}, "", "output: KIND_LTOIR"));
  }

  FakeDriver driver{"13000 90"};
  Daemon daemon{{.toolkits = {OtherToolkit("conda-12.4")}, .driver = driver.path()}};
};

TEST_F(OldLinker, CanLinkFollowsItsTable) {
  const std::pair<Strings, std::string> rows[] = {
      {{"--ltoir"}, "yes: nvjitlink"},
      {{"--ltoir=12.4"}, "yes: nvjitlink"},
      {{"--ltoir=12.9"},
       "no: the LTO-IR comes from CUDA 12.9; the newest linker here is nvJitLink 12.4"},
      {{"--ptx"}, "yes: nvjitlink"},
      {{"--ptx=8.4"}, "yes: nvjitlink"},
      {{"--ptx=9.0"}, "yes: driver"},
      {{"--ptx=9.1"}, "no: the PTX is PTX 9.1; the newest linker here is the driver for CUDA 13.0"},
      {{"--ltoir=12.0", "--ptx=8.4"}, "yes: nvjitlink"},
      {{"--ltoir=12.0", "--ptx=9.0"},
       "no: no nvJitLink here takes both the LTO-IR and the other inputs. The mixed route may "
       "work"},
      {{"--ltoir=12.0", "--ptx=9.1"}, "no: the PTX is PTX 9.1"},
      {{"--ltoir=13.0", "--ptx=9.0"}, "no: the LTO-IR comes from CUDA 13.0"}};
  for (auto [arguments, answer] : rows) {
    arguments.insert(arguments.begin(), "can-link");
    const Outcome outcome = daemon.Run(arguments);
    EXPECT_TRUE(outcome.out.starts_with(answer)) << outcome.out << outcome.err;
    EXPECT_EQ(outcome.status, answer.starts_with("yes") ? 0 : 1);
  }
}

TEST_F(OldLinker, TheMixedRouteWorksWhenTheLtoIrCallsThePtx) {
  const v1::CompileRequest request =
      Request({OldLtoIr(kCaller), MakePtx(kCallee), MakePtx(kSaxpy)});
  const v1::CanLinkResponse answer = daemon.CanLink(request);
  EXPECT_FALSE(answer.can_link());
  EXPECT_TRUE(answer.may_work());
  EXPECT_EQ(KernelsOf(daemon.Inspect(daemon.Make(request))), (Strings{"apply", "saxpy"}));
}

TEST_F(OldLinker, TheMixedRouteNamesWhatThePtxNeedsOfTheLtoIr) {
  const Reply reply = daemon.Compile(Request({MakePtx(kCaller), OldLtoIr(kCallee)}));
  EXPECT_TRUE(IsRejected(reply, "twice"));
  EXPECT_TRUE(IsRejected(reply, "the mixed route"));
}

TEST_F(OldLinker, TheDriverGetsLibdeviceToo) {
  const std::string cubin =
      daemon.Make(Request({TestData("needs_libdevice.ptx")}, "", "linker: BACKEND_DRIVER"));
  EXPECT_TRUE(daemon.Inspect(cubin).unresolved_symbols().empty());
}

}  // namespace
}  // namespace cujit::testing
