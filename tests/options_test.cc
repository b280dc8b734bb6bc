// Every option is applied in its backend's spelling or refused by name.

#include <map>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "proto/option_specs.h"
#include "tests/support/daemon.h"
#include "tests/support/fake_driver.h"
#include "tests/support/oracle.h"

namespace cujit::testing {
namespace {

constexpr char kKernel[] = R"(
__device__ int spare;
extern "C" __global__ void mix(float* x, const float* y) {
  int unused;
  x[0] = sqrtf(y[0]) / y[1] + y[2] * y[3];
})";

// A value for each option that is no bool.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization)
const std::map<std::string, std::string> kValues = {
    {"arch", "sm_80"},
    {"name", "named.cu"},
    {"ofast_compile", "max"},
    {"optimization_level", "2"},
    {"max_register_count", "32"},
    {"ptxas_options", "-O1"},
    {"frandom_seed", "7"},
    {"split_compile", "2"},
    {"split_compile_extended", "2"},
    {"define_macro", "N=1"},
    {"undefine_macro", "N"},
    {"include_path", "inc"},
    {"pre_include", "vector_types.h"},
    {"std", "c++20"},
    {"kernels_used", "mix"},
    {"variables_used", "spare"},
    {"diag_error", "550"},
    {"diag_suppress", "177"},
    {"diag_warn", "177"},
    {"optimization_info", "inline"},
    {"fdevice_time_trace", "trace"},
    {"create_pch", "a.pch"},
    {"use_pch", "a.pch"},
    {"pch_dir", "pch"},
    {"extra_sources",
     "target triple = \"nvptx64-nvidia-cuda\"\n"
     "target datalayout = \"e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-"
     "f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64\"\n"
     "!nvvmir.version = !{!0}\n!0 = !{i32 2, i32 0}\n"},
};

class Options : public ::testing::Test {
 protected:
  FakeDriver driver{"13000 90"};
  Daemon daemon{{.driver = driver.path()}};
};

TEST(OptionFields, CoverCudaCore) {
  // ProgramOptions, then what LinkerOptions adds.
  for (const std::string_view name : absl::StrSplit(
           "name arch relocatable_device_code extensible_whole_program debug lineinfo "
           "device_code_optimize "
           "ptxas_options max_register_count ftz prec_sqrt prec_div fma use_fast_math "
           "extra_device_vectorization "
           "link_time_optimization gen_opt_lto define_macro undefine_macro include_path "
           "use_bundled_headers "
           "pre_include no_source_include std builtin_move_forward builtin_initializer_list "
           "disable_warnings "
           "restrict device_as_default_execution_space device_int128 device_float128 "
           "optimization_info "
           "no_display_error_number diag_error diag_suppress diag_warn brief_diagnostics time "
           "split_compile "
           "fdevice_syntax_only minimal no_cache fdevice_time_trace frandom_seed ofast_compile pch "
           "create_pch "
           "use_pch pch_dir pch_verbose pch_messages instantiate_templates_in_pch extra_sources "
           "use_libdevice "
           "numba_debug "
           "verbose ptx optimization_level kernels_used variables_used optimize_unused_variables "
           "split_compile_extended incremental",
           ' ')) {
    EXPECT_NE(v1::Options::descriptor()->FindFieldByName(name), nullptr) << name;
  }
}

Strings FlagsOf(const v1::CompileResponse& reply) {
  Strings flags;
  for (const v1::Step& step : reply.steps())
    flags.insert(flags.end(), step.flags().begin(), step.flags().end());
  return flags;
}

// Tries every option, as false and as true, on one route.
void TryEveryOption(const Daemon& daemon, const v1::CompileRequest& plain) {
  // These ask for what the route does anyway.
  const std::set<std::string> met_already = {"name", "no_cache", "use_libdevice",
                                             "link_time_optimization"};
  const Reply unset = daemon.Compile(plain);
  ASSERT_TRUE(Succeeds(unset));
  for (const OptionField* field : AllOptions()) {
    const std::string name(field->name());
    if (name.starts_with("extra_") && name.ends_with("flags")) continue;
    Strings flags_for_false;
    for (const std::string& value :
         IsBool(field) ? Strings{"false", "true"} : Strings{kValues.at(name)}) {
      SCOPED_TRACE(::testing::Message() << name << " = " << value);
      v1::CompileRequest request = plain;
      if (name == "arch")
        request.mutable_options()->set_arch("sm_100");
      else
        ASSERT_TRUE(AddValue(*request.mutable_options(), field, value));
      const Reply reply = daemon.Compile(request);
      if (!reply.ok()) {
        EXPECT_TRUE(IsMistake(reply, name));
      } else if (!reply->success()) {
        // The compiler's own refusal spells it with dashes.
        EXPECT_TRUE(IsRejected(reply, name == "ptx" ? "PTX" : name) ||
                    IsRejected(reply, absl::StrReplaceAll(name, {{"_", "-"}})))
            << reply->error();
      } else if (value == "false") {
        flags_for_false = FlagsOf(*reply);
        // False adds no flag but one that says false.
        for (const std::string& flag : flags_for_false) {
          EXPECT_TRUE(std::ranges::count(FlagsOf(*unset), flag) > 0 || flag.ends_with("=false") ||
                      flag.ends_with("=0"))
              << flag;
        }
      } else if (name == "ptx") {
        EXPECT_EQ(reply->kind(), v1::KIND_PTX);
      } else if (!met_already.contains(name)) {
        const bool another_job =
            FlagsOf(*reply) != FlagsOf(*unset) || reply->cache() == v1::CACHE_OUTCOME_MISS;
        EXPECT_TRUE(another_job) << "it was dropped";
        EXPECT_TRUE(!IsBool(field) || FlagsOf(*reply) != flags_for_false) << "true is as false";
      }
    }
  }
}

TEST_F(Options, NoneIsDroppedByNvrtc) { TryEveryOption(daemon, Request({kKernel})); }

TEST_F(Options, ThoseOfTheAssemblerAreRefusedWhereTheOutputCannotHoldThem) {
  for (const char* output : {"output: KIND_PTX", "output: KIND_LTOIR"}) {
    EXPECT_TRUE(IsMistake(daemon.Compile(Request({kKernel}, "ptxas_options: '-O0'", output)),
                          "ptxas_options"));
    EXPECT_TRUE(IsMistake(daemon.Compile(Request({kKernel}, "max_register_count: 24", output)),
                          "max_register_count"));
  }
}

TEST_F(Options, NoneIsDroppedInALinkOfPtx) { TryEveryOption(daemon, Request({MakePtx(kKernel)})); }

TEST_F(Options, NoneIsDroppedInALinkOfCubins) {
  TryEveryOption(daemon, Request({MakeRelocatable(kKernel)}));
}

TEST_F(Options, NoneIsDroppedInALinkOfLtoIr) {
  TryEveryOption(daemon, Request({MakeLtoIr(kKernel)}));
}

TEST_F(Options, NoneIsDroppedByTheDriver) {
  TryEveryOption(daemon, Request({MakePtx(kKernel)}, "", "linker: BACKEND_DRIVER"));
}

TEST_F(Options, NoneIsDroppedByNvvm) {
  TryEveryOption(daemon, Request({TestData("exp.ll")}, "", "output: KIND_PTX"));
}

TEST_F(Options, EachHasTheEffectOfNvrtcsOwnFlag) {
  const NamedTexts spellings = {{"relocatable_device_code: true", "-rdc=true"},
                                {"extensible_whole_program: true", "-ewp"},
                                {"debug: true", "-G"},
                                {"lineinfo: true", "-lineinfo"},
                                {"device_code_optimize: true", "-dopt=on"},
                                {"ofast_compile: 'max'", "-Ofc=max"},
                                {"max_register_count: 16", "-maxrregcount=16"},
                                {"ptxas_options: '-O0'", "-Xptxas=-O0"},
                                {"ftz: true", "-ftz=true"},
                                {"prec_sqrt: false", "-prec-sqrt=false"},
                                {"prec_div: false", "-prec-div=false"},
                                {"fma: false", "-fmad=false"},
                                {"use_fast_math: true", "-use_fast_math"},
                                {"restrict: true", "-restrict"},
                                {"split_compile: 2", "-split-compile=2"},
                                {"define_macro: 'sqrtf=cbrtf'", "-Dsqrtf=cbrtf"},
                                {"std: 'c++03'", "-std=c++03"},
                                {"disable_warnings: true", "-w"},
                                {"diag_suppress: 177", "-diag-suppress=177"},
                                {"diag_error: 177", "-diag-error=177"},
                                {"no_display_error_number: true", "-no-err-no"},
                                {"brief_diagnostics: true", "-brief-diag=true"},
                                {"minimal: true", "-minimal"}};
  for (const auto& [option, flag] : spellings) {
    const Direct direct =
        InAProcessOfItsOwn([&] { return DirectNvrtc({kKernel, {"-arch=sm_90", flag}, "in1"}); });
    const Reply reply = daemon.Compile(Request({kKernel}, option));
    ASSERT_TRUE(reply.ok()) << reply.status();
    EXPECT_TRUE(reply->binary() == direct.output) << option;
    EXPECT_EQ(reply->log(), direct.log) << option;
  }
}

TEST_F(Options, MathOptionsReachARealLtoLink) {
  const std::string ltoir = MakeLtoIr(kKernel);
  // The spelling that NVRTC takes fails here, and only at the end.
  EXPECT_NE(DirectNvJitLink({{"in1", ltoir}}, {"-arch=sm_90", "-lto", "-ftz=true"}).code, 0);
  const std::string plain = daemon.Make(Request({ltoir}));
  for (const auto& [option, flag] : NamedTexts{{"ftz: true", "-ftz=1"},
                                               {"prec_div: false", "-prec-div=0"},

                                               {"fma: false", "-fma=0"}}) {
    const std::string cubin = daemon.Make(Request({ltoir}, option));
    EXPECT_TRUE(cubin == DirectNvJitLink({{"in1", ltoir}}, {"-arch=sm_90", "-lto", flag}).output)
        << option;
    EXPECT_TRUE(cubin != plain) << option;
  }
}

TEST_F(Options, MistakesAreExplainedBeforeAnyCompile) {
  const NamedTexts mistakes = {
      {"arch: 'sm90'", "Did you mean sm_90?"},
      {"arch: 'hopper'", "such as sm_90"},
      {"arch: 'compute_90'", "gives no cubin. Use sm_90"},
      {"extra_flags: 'dlto'", "Did you mean '-dlto'?"},
      {"extra_flags: ['-', 'd', 'l', 't', 'o']", "split into its characters"},
      {"extra_flags: '-I'", "needs a value"},
      {"extra_flags: '-arch=sm_80'", "conflicts with arch"},
      {"ftz: true extra_flags: '--ftz=false'", "conflicts with the option ftz"},
      {"link_time_optimization: true relocatable_device_code: false",
       "conflicts with relocatable_device_code"},
      {"define_macro: 'A=1' undefine_macro: 'A'", "conflict over A"},
      {"max_register_count: -1", "cannot be negative"},
      {"ofast_compile: 'fastest'", "must be one of 0, min, mid, max"},
      {"kernels_used: 'mix'", "kernels_used would have no effect"},
      {"extra_flags: '--time=times.csv'", "write a file"},
      {"extra_flags: '--create-pch=a.pch'", "refused"},
      {"extra_flags: '-Xptxas=--options-file=/etc/passwd'",
       "--options-file=/etc/passwd' is refused"},
  };
  for (const auto& [options, message] : mistakes)
    EXPECT_TRUE(IsMistake(daemon.Compile(Request({kKernel}, options)), message));
  EXPECT_EQ(daemon.Stats().compiles(), 0);
}

TEST_F(Options, ARawFlagThatSteersThePlanIsItsOption) {
  EXPECT_TRUE(daemon.Make(Request({kKernel}, "extra_flags: '-dlto'")) ==
              daemon.Make(Request({kKernel}, "link_time_optimization: true")));
  EXPECT_TRUE(IsRejected(daemon.Compile(Request({kKernel}, "extra_flags: '--no-such-flag'")),
                         "--no-such-flag"));
}

TEST_F(Options, TimingsComeInTheLogAndAreNeverStored) {
  for (int i = 0; i < 2; ++i) {
    const Reply reply = daemon.Compile(Request({kSaxpy}, "time: true"));
    ASSERT_TRUE(Succeeds(reply));
    EXPECT_TRUE(Contains(reply->log(), "NVVM Optimizer"));
    EXPECT_EQ(reply->cache(), v1::CACHE_OUTCOME_MISS);
  }
}

}  // namespace
}  // namespace cujit::testing
