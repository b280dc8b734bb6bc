#include "client/cli/doctor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/process.h"
#include "base/version.h"
#include "client/cli/display.h"
#include "client/cli/preload.h"
#include "client/cli/static_program.h"

namespace cujit::cli {
namespace {

// A Python package that compiles GPU code.
struct Package {
  std::string_view name;
  // Its distributions' names start so.
  std::string_view prefix;
  // What serves it, or else why nothing does.
  std::string_view how;
  bool served = true;
  // With one of these variables set it runs as if cujit were not there.
  std::string_view variables;
};

constexpr Package kPackages[] = {
    {"Triton", "triton ", "its kernels and tuning", true,
     "TRITON_CACHE_MANAGER TRITON_ALWAYS_COMPILE TRITON_KERNEL_OVERRIDE USE_IR_LOC"},
    {"PyTorch", "torch ", "torch.compile, extensions and the jiterator", true,
     "TORCHINDUCTOR_FORCE_DISABLE_CACHES"},
    {"JAX", "jax ", "its executables, in a job of one process", true, "JAX_COMPILATION_CACHE_DIR"},
    {"CuPy", "cupy", "through NVRTC", true, "NV_NVVM_VERSION NVRTC_APPEND_FLAGS"},
    {"cuda.core", "cuda-core ", "through NVRTC and nvJitLink", true,
     "NV_NVVM_VERSION NVRTC_APPEND_FLAGS"},
    {"Numba", "numba-cuda ", "through libNVVM and nvJitLink", true, "NV_NVVM_VERSION"},
    {"Warp", "warp-lang ", "it has a static copy of NVRTC. Keep its own cache, WARP_CACHE_PATH",
     false},
    {"cuDNN", "nvidia-cudnn-cu", "its own compiles go to the driver's cache. Keep CUDA_CACHE_PATH",
     false}};

constexpr char kListPackages[] = R"(
import importlib.metadata as metadata
for one in metadata.distributions():
    print(str(one.metadata["Name"]).lower().replace("_", "-"), one.version)
)";

void Add(DoctorReport& report, std::string_view subject, Finding::State state,
         std::string_view detail) {
  Finding& finding = *report.add_findings();
  finding.set_subject(subject);
  finding.set_state(state);
  finding.set_detail(detail);
}

// What a program writes to standard output. Nothing unless it succeeds.
std::optional<std::string> OutputOf(ProcessSpec spec) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return std::nullopt;
  const UniqueFd reading(ends[0]);
  UniqueFd writing(ends[1]);
  spec.descriptors = {-1, writing.get(), -1};
  const absl::StatusOr<pid_t> pid = Spawn(spec);
  writing.Reset();
  if (!pid.ok()) return std::nullopt;
  std::string output = ReadAll(reading.get(), "").value_or("");
  return Reap(*pid) == 0 ? std::optional(std::move(output)) : std::nullopt;
}

// On PATH, or else in CUDA_HOME. Empty if it is in neither.
std::string Find(std::string_view program) {
  const std::string home = GetEnv("CUDA_HOME");
  return FindProgram(program, GetEnv("PATH") + (home.empty() ? "" : ":" + home + "/bin"));
}

void ExamineDaemon(const v1::GetStatsResponse& stats, DoctorReport& report) {
  const v1::DaemonInfo& daemon = stats.daemon();
  const std::string which = absl::StrCat("cujitd ", daemon.version(), " in ", daemon.folder());
  if (daemon.version() == kVersion) {
    Add(report, "daemon", Finding::OK, which);
  } else {
    Add(report, "daemon", Finding::PROBLEM,
        absl::StrCat(which, ", and this command is ", kVersion,
                     ". Run `cujit stop`, or upgrade that daemon"));
  }
  const v1::StoreStats& store = stats.store();
  Add(report, "cache", store.problem().empty() ? Finding::OK : Finding::PROBLEM,
      store.problem().empty()
          ? absl::StrCat(Size(store.size_bytes()), " of ", Size(store.max_size_bytes()),
                         ". In a container, put CUJIT_DIR on a volume that outlasts it")
          : "nothing is kept: " + store.problem());
  if (const std::string& problem = stats.fleet().problem(); stats.has_fleet())
    Add(report, "shared cache", problem.empty() ? Finding::OK : Finding::PROBLEM,
        problem.empty() ? "in use" : "down: " + problem);
}

void ExamineToolkits(const v1::GetCapabilitiesResponse& node, DoctorReport& report) {
  using Component = const v1::Component& (v1::Toolkit::*)() const;
  const std::tuple<const char*, Component, const char*> libraries[] = {
      {"NVRTC", &v1::Toolkit::nvrtc, "CUDA C++: pip install nvidia-cuda-nvrtc"},
      {"nvJitLink", &v1::Toolkit::nvjitlink, "links: pip install nvidia-nvjitlink"},
      {"libNVVM", &v1::Toolkit::nvvm, "NVVM IR: pip install nvidia-nvvm"},
      {"nvFatbin", &v1::Toolkit::nvfatbin, "fatbins: pip install nvidia-nvfatbin"}};
  for (const auto& [name, of, advice] : libraries) {
    std::vector<std::string> found;
    for (const v1::Toolkit& toolkit : node.toolkits()) {
      if (const std::string& version = (toolkit.*of)().version(); !version.empty())
        found.push_back(absl::StrCat(version, " in ", toolkit.root()));
    }
    Add(report, name, found.empty() ? Finding::ABSENT : Finding::OK,
        found.empty() ? absl::StrCat("`cujit compile` needs it for ", advice)
                      : absl::StrJoin(found, ", "));
  }
  for (const std::string& problem : node.problems())
    Add(report, "toolkit", Finding::PROBLEM, problem);
  if (node.gpus().empty()) {
    Add(report, "GPU", Finding::ABSENT,
        absl::StrCat(node.driver().problem(), ". `cujit compile` needs --arch"));
  }
  for (const v1::Gpu& gpu : node.gpus())
    Add(report, "GPU", Finding::OK, absl::StrCat(gpu.name(), " (", gpu.arch(), ")"));
  if (!node.toolkits().empty() && !node.confinement().problem().empty())
    Add(report, "confinement", Finding::ABSENT,
        node.confinement().problem() + ". Share the daemon only with users whom you trust");
}

void ExamineHook(DoctorReport& report) {
  const absl::StatusOr<std::string> preload = PreloadList("");
  const std::optional<std::string> maps =
      preload.ok() ? OutputOf({.arguments = {"/bin/cat", "/proc/self/maps"},
                               .environment = std::vector{"LD_PRELOAD=" + *preload}})
                   : std::nullopt;
  if (maps && absl::StrContains(*maps, "libcujit_preload.so")) {
    Add(report, "cujit run", Finding::OK, "its library loads into programs");
  } else {
    Add(report, "cujit run", Finding::PROBLEM,
        absl::StrCat(preload.ok() ? "its library does not load from " + HelperFolder()
                                  : preload.status().message(),
                     ". Install cujit again, on a file system that is not mounted noexec"));
  }
}

void ExamineCompilers(DoctorReport& report) {
  for (const char* name : {"nvcc", "ptxas", "gcc", "clang"}) {
    const std::string path = Find(name);
    if (path.empty()) {
      Add(report, name, Finding::ABSENT,
          "not on PATH. One that a program finds by itself is served too");
    } else if (IsStatic(path)) {
      Add(report, name, Finding::NOT_SERVED,
          path + " is linked statically. Use a build that is not");
    } else {
      Add(report, name, Finding::OK, path);
    }
  }
}

void ExaminePackages(DoctorReport& report) {
  const std::string python = Find("python3");
  const std::optional<std::string> listing = OutputOf({.arguments = {python, "-c", kListPackages}});
  if (!listing)
    return Add(report, "Python", Finding::ABSENT,
               "no python3 on PATH lists its packages. Activate your environment first");
  Add(report, "Python", Finding::OK, python);
  const std::vector<std::string_view> lines = absl::StrSplit(*listing, '\n');
  for (const Package& package : kPackages) {
    const auto line = std::ranges::find_if(
        lines, [&](std::string_view one) { return one.starts_with(package.prefix); });
    if (line == lines.end()) continue;
    const std::vector<std::string> variables =
        absl::StrSplit(package.variables, ' ', absl::SkipEmpty());
    const auto set = std::ranges::find_if(variables, [](const std::string& name) {
      const std::string value = GetEnv(name.c_str());
      return !value.empty() && value != "0";
    });
    const std::string_view version = line->substr(line->rfind(' ') + 1);
    if (set != variables.end()) {
      Add(report, package.name, Finding::NOT_SERVED,
          absl::StrCat(version, ": ", *set, " is set, and your settings win. Unset it"));
    } else {
      Add(report, package.name, package.served ? Finding::OK : Finding::NOT_SERVED,
          absl::StrCat(version, ": ", package.how));
    }
  }
}

}  // namespace

DoctorReport Examine(const Client& client, const CallOptions& call) {
  DoctorReport report;
  const absl::StatusOr<v1::GetStatsResponse> stats = client.GetStats(call);
  if (stats.ok()) ExamineDaemon(*stats, report);
  const absl::StatusOr<v1::GetCapabilitiesResponse> node =
      stats.ok() ? client.GetCapabilities({}, call) : stats.status();
  if (node.ok()) {
    ExamineToolkits(*node, report);
  } else {
    Add(report, "daemon", Finding::PROBLEM,
        absl::StrCat(node.status().message(), ". Until it answers, nothing is served"));
  }
  ExamineHook(report);
  ExamineCompilers(report);
  ExaminePackages(report);
  return report;
}

bool HasAProblem(const DoctorReport& report) {
  return std::ranges::count(report.findings(), Finding::PROBLEM, &Finding::state) > 0;
}

std::string ToText(const DoctorReport& report) {
  constexpr std::string_view kStates[] = {"", "ok", "absent", "not served", "PROBLEM"};
  std::string text;
  for (const Finding& finding : report.findings())
    absl::StrAppendFormat(&text, "%-13s %-11s %s\n", finding.subject(), kStates[finding.state()],
                          finding.detail());
  return text;
}

}  // namespace cujit::cli
