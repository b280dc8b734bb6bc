#include "client/cli/text.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/cli/display.h"
#include "proto/differences.h"

namespace cujit::cli {
namespace {

// The last word of an enum's name: KIND_CUBIN is "cubin".
std::string Word(std::string_view name) {
  return absl::AsciiStrToLower(name.substr(name.rfind('_') + 1));
}

std::string Name(v1::Kind kind) {
  return kind == v1::KIND_NVVM_IR ? "nvvm-ir" : Word(v1::Kind_Name(kind));
}
std::string Name(v1::Backend backend) { return Word(v1::Backend_Name(backend)); }

std::string Describe(const v1::LibraryFile& file) {
  return absl::StrCat(file.path(), " (",
                      file.form() == v1::KIND_NVVM_IR ? "bitcode" : Name(file.form()),
                      file.arch().empty() ? "" : ", ", file.arch(), "; from ", file.origin(), ")");
}

// "3 header, 1 not kept", from a message of counts.
std::string Counts(const google::protobuf::Message& counts) {
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  counts.GetReflection()->ListFields(counts, &fields);
  return fields.empty() ? "none"
                        : absl::StrJoin(fields, ", ", [&](std::string* out, const auto* field) {
                            absl::StrAppend(out, counts.GetReflection()->GetUInt64(counts, field),
                                            " ", absl::StrReplaceAll(field->name(), {{"_", " "}}));
                          });
}

// The steps towards a fatbin look alike without their targets.
std::string ArchIfSeveral(const v1::Step& step, const v1::Step& last) {
  return last.output() == v1::KIND_FATBIN && !step.arch().empty() ? " for " + step.arch() : "";
}

// Such as "k.cu by nvrtc".
std::string NameOf(const v1::Step& step, const v1::Step& last) {
  return absl::StrCat(Printable(absl::StrJoin(step.inputs(), ", ")), " by ", Name(step.backend()),
                      ArchIfSeveral(step, last));
}

void AppendToolkit(const v1::Toolkit& toolkit, std::string& out) {
  Row(out, "toolkit", toolkit.version(), " in ", toolkit.root(), " (id ", toolkit.id(), "; from ",
      toolkit.origin(), ")");
  const auto version = [](const v1::Component& component) {
    return component.version().empty() ? "none" : component.version();
  };
  Row(out, "  has", "NVRTC ", version(toolkit.nvrtc()), ", nvJitLink ",
      version(toolkit.nvjitlink()), ", libNVVM ", version(toolkit.nvvm()), ", nvFatbin ",
      version(toolkit.nvfatbin()), toolkit.include_paths().empty() ? ", no headers" : ", headers");
  if (!toolkit.max_ptx().empty())
    Row(out, "  links", "PTX up to ", toolkit.max_ptx(), ", LTO-IR up to CUDA ",
        toolkit.max_ltoir());
  if (!toolkit.archs().empty()) Row(out, "  targets", absl::StrJoin(toolkit.archs(), " "));
}

}  // namespace

std::string ToText(const v1::CompileResponse& reply) {
  if (!reply.success()) return "";
  std::string out =
      absl::StrCat(Word(v1::CacheOutcome_Name(reply.cache())), ": ", Size(reply.size()), " ",
                   Name(reply.kind()), " in ", Time(reply.timings().total_seconds()),
                   reply.stored() ? "" : ", not cached", ", digest ", reply.digest(), "\n");
  for (const v1::Step& step : reply.steps()) {
    const std::string which =
        reply.steps_size() == 1 ? "" : absl::StrCat(NameOf(step, *reply.steps().rbegin()), ": ");
    for (const std::string& reason : step.miss_reasons())
      absl::StrAppend(&out, "  ", which, Printable(reason), "\n");
  }
  for (const v1::LoweredName& name : reply.lowered_names())
    absl::StrAppend(&out, Printable(name.expression()), " = ",
                    name.symbol().empty() ? "(pruned)" : Printable(name.symbol()), "\n");
  return out;
}

std::string ToText(const v1::Kernel& kernel) {
  return absl::StrCat(Printable(kernel.name()), " for ", kernel.arch(), ": ", kernel.registers(),
                      " registers; ", kernel.shared_bytes(), " B shared, ", kernel.constant_bytes(),
                      " B constant, ", kernel.local_bytes(), " B local; ",
                      kernel.has_spill_store_bytes()
                          ? absl::StrCat("spills ", kernel.spill_store_bytes(), " B stored, ",
                                         kernel.spill_load_bytes(), " B loaded")
                          : "spills unknown",
                      "\n");
}

std::string ToText(const v1::PutArtifactResponse& reply) { return reply.digest() + "\n"; }

std::string ToText(const v1::FindMissingArtifactsResponse& reply) {
  return absl::StrCat(absl::StrJoin(reply.digests(), "\n"), reply.digests().empty() ? "" : "\n");
}

std::string ToText(const v1::ExplainResponse& reply) {
  if (!reply.error().empty()) return absl::StrCat("rejected: ", Printable(reply.error()), "\n");
  if (reply.hit()) return absl::StrCat("hit: digest ", reply.digest(), "\n");
  std::string out;
  for (const v1::ExplainedStep& explained : reply.steps()) {
    const v1::Step& step = explained.step();
    absl::StrAppend(&out, Word(v1::CacheOutcome_Name(step.cache())), ": ",
                    NameOf(step, reply.steps().rbegin()->step()),
                    step.cache() == v1::CACHE_OUTCOME_HIT && step.digest().empty()
                        ? ", which rejects it\n"
                        : "\n");
    for (const v1::Difference& difference : explained.differences())
      absl::StrAppend(&out, "  ", Printable(InWords(difference)), "\n");
  }
  return out;
}

std::string ToText(const v1::GetArtifactResponse& reply) {
  return absl::StrCat(Size(reply.size()), " ", Name(reply.kind()), ", digest ", reply.digest(),
                      "\n");
}

std::string ToText(const v1::GetCapabilitiesResponse& reply) {
  std::string out;
  Row(out, "linker", Name(reply.linker()));
  Row(out, "send",
      reply.recommended_format() == v1::KIND_UNSPECIFIED ? "nothing"
                                                         : Name(reply.recommended_format()),
      ". ", reply.recommendation_reason());
  for (const v1::Toolkit& toolkit : reply.toolkits()) AppendToolkit(toolkit, out);
  const v1::Driver& driver = reply.driver();
  Row(out, "driver",
      driver.version().empty()
          ? "none"
          : absl::StrCat("CUDA ", driver.version(), ", PTX up to ", driver.max_ptx()),
      driver.problem().empty() ? "" : ": ", driver.problem());
  for (const v1::Gpu& gpu : reply.gpus()) Row(out, "gpu", gpu.name(), " (", gpu.arch(), ")");
  Row(out, "default arch",
      reply.default_arch().empty() ? "none; pass --arch" : reply.default_arch());
  std::string last;
  for (const v1::LibraryFile& file : reply.libraries()) {
    std::string line =
        absl::StrCat(file.name(), " in ", file.path().substr(0, file.path().rfind('/')));
    if (line != last) Row(out, "library", line);
    last = std::move(line);
  }
  for (const std::string& problem : reply.problems()) Row(out, "problem", problem);
  const v1::Confinement& confinement = reply.confinement();
  Row(out, "confinement", "Landlock ", confinement.landlock() ? "on" : "OFF", ", seccomp ",
      confinement.seccomp() ? "on" : "OFF",
      confinement.fresh_workers() ? ", a fresh worker for each job" : "",
      confinement.problem().empty() ? "" : ": ", confinement.problem());
  const v1::Limits& limits = reply.limits();
  Row(out, "limits", limits.workers(), " workers, ", limits.max_requests(), " requests, ",
      Size(limits.max_message_bytes()), " a message, ",
      limits.max_compile_seconds() == 0 ? "any time" : Time(limits.max_compile_seconds()), " and ",
      limits.max_worker_memory_bytes() == 0 ? "any memory" : Size(limits.max_worker_memory_bytes()),
      " a job");
  return out;
}

std::string ToText(const v1::CanLinkResponse& reply) {
  std::string out = reply.can_link()
                        ? absl::StrCat("yes: ", Word(v1::Route_Name(reply.route())),
                                       reply.arch().empty() ? "" : ", for ", reply.arch(), "\n")
                        : absl::StrCat("no: ", Printable(reply.reason()), "\n");
  for (const v1::Step& step : reply.steps()) {
    absl::StrAppend(&out, "  ", Name(step.backend()), step.toolkit().empty() ? "" : " of toolkit ",
                    step.toolkit(), ": ", Printable(absl::StrJoin(step.inputs(), ", ")), " to ",
                    Name(step.output()), ArchIfSeveral(step, *reply.steps().rbegin()), "\n");
  }
  return out;
}

std::string ToText(const v1::FindLibraryResponse& reply) {
  std::string out = Describe(reply.file()) + "\n";
  for (const v1::LibraryFile& file : reply.alternatives())
    absl::StrAppend(&out, "  also ", Describe(file), "\n");
  return out;
}

std::string ToText(const v1::InspectResponse& reply) {
  std::string out =
      absl::StrCat(Size(reply.size()), " ", Name(reply.kind()), ", digest ", reply.digest(), "\n");
  for (const v1::Image& image : reply.images()) {
    absl::StrAppend(&out, Printable(image.member()), image.member().empty() ? "" : ": ",
                    Name(image.kind()), image.format_version().empty() ? "" : " ",
                    image.format_version(), " for ", image.arch(),
                    image.cuda_version().empty() ? "" : ", CUDA ", image.cuda_version(),
                    image.linkable() ? ", linkable" : ", finished", "\n");
    for (const v1::Kernel& kernel : image.kernels()) {
      Row(out, "  kernel", Printable(kernel.name()),
          kernel.registers() == 0 ? "" : absl::StrCat(", ", kernel.registers(), " registers"));
    }
    for (const std::string& symbol : image.unresolved_symbols())
      Row(out, "  unresolved", Printable(symbol));
  }
  return out;
}

std::string ToText(const v1::DaemonInfo& daemon) {
  std::string out;
  Row(out, "daemon", "cujitd ", daemon.version(), ", pid ", daemon.pid(), ", up ",
      Time(daemon.uptime_seconds()), ", in ", daemon.folder());
  return out;
}

std::string ToText(const v1::GetStatsResponse& reply) {
  std::string out = ToText(reply.daemon());
  Row(out, "requests", reply.requests(), ": ", reply.hits(), " hits, ", reply.joined(), " joined, ",
      reply.misses(), " misses, ", reply.rejected(), " rejected, ", reply.errors(), " errors");
  Row(out, "compiles", reply.compiles(), " in ", Time(reply.compile_seconds()), ": ",
      reply.crashes(), " crashed, ", reply.timeouts(), " timed out, ", reply.cancellations(),
      " cancelled");
  Row(out, "  because", Counts(reply.miss_reasons()));
  for (const v1::ToolStats& tool : reply.tools()) {
    Row(out, "  " + tool.tool(), tool.compiles(), " compiles, ", tool.hits(), " hits, ",
        tool.joined(), " joined");
  }
  if (const v1::LeaseStats& leases = reply.leases(); leases.granted() > 0) {
    Row(out, "leases", leases.granted(), " granted, ", leases.handed_in(), " handed in, ",
        leases.lapsed(), " lapsed");
  }
  Row(out, "time saved", Time(reply.saved_seconds()));
  Row(out, "fallbacks", Counts(reply.fallbacks()));
  for (const auto& [name, count] :
       std::map(reply.undocumented_calls().begin(), reply.undocumented_calls().end()))
    Row(out, "  called", Printable(name), ": ", count);
  Row(out, "precompiled", reply.pch().built(), " built, ", reply.pch().used(), " uses, ",
      reply.pch().distrusted(), " distrusted, ", Size(reply.pch().size_bytes()), " held");
  if (reply.pch().has_not_made()) Row(out, "  not made", Counts(reply.pch().not_made()));
  if (!reply.pch().last_refusal().empty())
    Row(out, "  refusal", Printable(reply.pch().last_refusal()));
  if (reply.verified_hits() > 0)
    Row(out, "verified", reply.verified_hits(), " hits, of which ", reply.wrong_hits(),
        " differed");
  if (reply.quarantined() > 0) Row(out, "quarantined", reply.quarantined(), " requests");
  Row(out, "not stored", reply.not_stored().time_macro(), " for __TIME__ or __DATE__, ",
      reply.not_stored().timed(), " timed, ", reply.not_stored().doubtful(), " in doubt, ",
      reply.not_stored().store_refused(), " refused by the store");
  const v1::StoreStats& store = reply.store();
  Row(out, "store", store.entries(), " entries, ", store.artifacts(), " artifacts, ",
      Size(store.size_bytes()), " of ", Size(store.max_size_bytes()), " (",
      Size(store.disk_bytes()), " on disk)");
  Row(out, "", store.evictions(), " evictions, ", store.damaged_reads(), " damaged reads, ",
      store.failed_writes(), " failed writes");
  if (!store.problem().empty()) Row(out, "", "not in use: ", store.problem());
  for (const v1::SeedStats& seed : reply.seeds()) {
    Row(out, "seed", seed.path(), ": ", seed.entries(), " entries, ", seed.hits(), " hits, ",
        seed.damaged_reads(), " damaged reads");
  }
  if (const v1::FleetStats& fleet = reply.fleet(); reply.has_fleet()) {
    Row(out, "shared cache", fleet.hits(), " hits, ", fleet.misses(), " misses, ", fleet.writes(),
        " writes, ", fleet.dropped_writes(), " dropped, ", fleet.rejected_records(),
        " bad records, ", fleet.errors(), " errors",
        fleet.problem().empty() ? "" : "; down: ", fleet.problem());
  }
  const v1::WorkerStats& workers = reply.workers();
  Row(out, "workers", workers.busy(), " busy and ", workers.idle(), " idle of ", workers.limit(),
      ", ", workers.queued(), " jobs queued");
  return out;
}

std::string ToText(const v1::ClearResponse& reply) {
  return absl::StrCat("cleared ", reply.entries(), " entries, ", Size(reply.size_bytes()), "\n");
}

std::string ToText(const v1::StopResponse& reply) {
  return reply.pid() == 0 ? "no daemon is running\n"
                          : absl::StrCat("stopped cujitd, pid ", reply.pid(), "\n");
}

}  // namespace cujit::cli
