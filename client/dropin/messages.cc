#include "client/dropin/messages.h"

#include <bit>

#include "client/dropin/wire.h"

namespace cujit::dropin {
namespace {

// Further fields of LocalRequest and LocalResponse.
constexpr uint32_t kReportFallbacks = 11;
constexpr uint32_t kFailureField = 100;
constexpr uint32_t kRelayed = 101;

void WriteInput(Writer& out, const CompileCall& call) {
  const Source& source = call.source;
  out.Bytes(/*name*/ 1, source.name);
  if (call.folder_absent) out.Number(/*folder_absent*/ 7, 1);
  out.Bytes(/*data*/ 3, source.text);
  for (size_t i = 0; i < source.header_names.size(); ++i) {
    out.Message(/*headers*/ 5, [&] {
      out.Bytes(/*name*/ 1, source.header_names[i]);
      out.Bytes(/*data*/ 2, source.header_texts[i]);
    });
  }
  for (const std::string& expression : source.name_expressions)
    out.Bytes(/*name_expressions*/ 6, expression);
}

std::vector<std::string> AllOf(std::string_view message, uint32_t field) {
  std::vector<std::string> values;
  for (Reader reader(message); reader.Next();) {
    if (reader.field() == field) values.emplace_back(reader.bytes());
  }
  return values;
}

}  // namespace

void WriteFile(Writer& out, uint32_t field, const common::DiskFile& file) {
  out.Message(field, [&] {
    out.Number(/*type*/ 1, file.type);
    out.Bytes(/*data*/ 2, file.data);
    out.Number(/*device*/ 3, file.device);
    out.Number(/*inode*/ 4, file.inode);
    out.Bytes(/*reason*/ 5, file.reason);
    out.Fixed64(/*stamp*/ 6, file.stamp);
  });
}

std::string EncodeCompile(const CompileCall& call) {
  Writer out;
  out.Message(kCompileWithFiles, [&] {
    out.Message(/*compile*/ 1, [&] {
      out.Message(/*inputs*/ 1, [&] { WriteInput(out, call); });
      out.Bytes(/*working_directory*/ 4, call.context.working_directory);
      out.Message(/*verbatim*/ 10, [&] {
        for (const std::string_view flag : call.flags) out.Bytes(/*flags*/ 1, flag);
        out.Message(/*nvrtc*/ 2, [&] {
          out.Bytes(/*build_id*/ 1, call.context.build_id);
          out.Bytes(/*path*/ 2, call.context.path);
          out.Bytes(/*version*/ 3, call.details.version);
          out.Bytes(/*builtins_build_id*/ 4, call.details.builtins_build_id);
        });
      });
      out.Fixed64(/*max_queue_seconds*/ 11, call.context.max_queue_seconds);
      out.Number(/*reply_before_storing*/ 12, 1);
    });
    out.Bytes(/*session*/ 4, call.context.session);
    out.Fixed64(/*lease_seconds*/ 7, call.context.lease_seconds);
  });
  return out.Take();
}

std::string EncodeFallbacks(const std::array<uint64_t, kFallbackCount>& counts,
                            std::string_view entry_point) {
  Writer out;
  out.Message(kReportFallbacks, [&] {
    out.Message(/*fallbacks*/ 1, [&] {
      for (uint32_t reason = 1; reason < kFallbackCount; ++reason)
        out.Number(reason, counts[reason]);
    });
    if (!entry_point.empty()) out.Bytes(/*entry_point*/ 2, entry_point);
  });
  return out.Take();
}

std::string EncodeRun(std::string_view run) {
  Writer out;
  out.Bytes(/*run*/ 101, run);
  return out.Take();
}

std::string EncodeRenewal() {
  Writer out;
  out.Message(kCompileWithFiles, [&] { out.Message(/*hand_in*/ 6, [] {}); });
  return out.Take();
}

bool HasOutcome(std::string_view request) {
  const Reader hand_in = FieldOf(FieldOf(request, kCompileWithFiles).bytes(), /*hand_in*/ 6);
  return FieldOf(hand_in.bytes(), /*outcome*/ 2).field() != 0;
}

Response::Response(std::string_view frame) {
  Reader reader(frame);
  while (reader.Next()) {
    if (reader.field() == kRelayed) {
      relayed = reader.number() != 0;
    } else if (reader.field() == kFailureField) {
      kind = kFailure;
      failure_code = FieldOf(reader.bytes(), /*code*/ 1).number();
      body = FieldOf(reader.bytes(), /*message*/ 2).bytes();
    } else if (reader.field() == kCompileWithFiles) {
      // Its one field is `query`, `lease` or the last message.
      Reader message(reader.bytes());
      message.Next();
      kind = message.field() == /*query*/ 1   ? kQuery
             : message.field() == /*lease*/ 4 ? kLease
                                              : kLast;
      body = message.bytes();
    } else if (reader.field() < kFailureField) {
      kind = kLast;
      body = reader.bytes();
    }
  }
  if (!reader.ok()) kind = kDamaged;
}

std::optional<std::string> EncodeAnswer(std::string_view query, common::Disk& disk, bool& refused) {
  return EncodeAnswer(query, std::bind_front(&common::Disk::Unchanged, &disk),
                      [&](std::string_view path) {
                        common::DiskFile file = disk.Read(path);
                        refused |= file.type == common::DiskFile::kRefused;
                        return file;
                      });
}

std::optional<std::string> EncodeAnswer(
    std::string_view query, const std::function<bool(std::string_view, uint64_t)>& unchanged,
    const std::function<common::DiskFile(std::string_view)>& read) {
  std::vector<std::string_view> paths;
  std::vector<std::string_view> known;
  std::string stamps;
  Reader reader(query);
  while (reader.Next()) {
    if (reader.field() == /*paths*/ 1) paths.push_back(reader.bytes());
    if (reader.field() == /*known_paths*/ 2) known.push_back(reader.bytes());
    if (reader.field() == /*known_stamps*/ 3) stamps.append(reader.bytes());
  }
  if (!reader.ok() || stamps.size() != known.size() * sizeof(uint64_t)) return std::nullopt;

  Writer out;
  out.Message(kCompileWithFiles, [&] {
    out.Message(/*files*/ 2, [&] {
      for (size_t i = 0; i < known.size(); ++i) {
        uint64_t stamp = 0;
        std::memcpy(&stamp, &stamps[i * sizeof stamp], sizeof stamp);
        if (unchanged(known[i], stamp)) continue;
        out.Number(/*changed*/ 2, i);
        paths.push_back(known[i]);
      }
      for (const std::string_view path : paths) WriteFile(out, /*files*/ 1, read(path));
    });
  });
  return out.Take();
}

std::optional<Compiled> DecodeCompiled(std::string_view reply) {
  constexpr uint64_t kPtx = 2;
  constexpr uint64_t kLtoIr = 3;
  Compiled compiled;
  constexpr uint64_t kErrorCompilation = 6;
  bool success = false;
  bool compiler_verdict = false;
  uint64_t result_code = 0;
  uint64_t kind = 0;
  std::string_view binary;
  Reader reader(reply);
  while (reader.Next()) {
    switch (reader.field()) {
      case /*success*/ 1:
        success = reader.number() != 0;
        break;
      case /*log*/ 3:
        compiled.log = reader.bytes();
        break;
      case /*kind*/ 4:
        kind = reader.number();
        break;
      case /*binary*/ 5:
        binary = reader.bytes();
        break;
      case /*lowered_names*/ 9:
        compiled.lowered_names.emplace_back(FieldOf(reader.bytes(), /*symbol*/ 2).bytes());
        break;
      case /*cache*/ 11:
        compiled.provenance.cache_outcome = reader.number();
        break;
      case /*timings*/ 12:
        compiled.provenance.compile_seconds =
            std::bit_cast<double>(FieldOf(reader.bytes(), /*compile_seconds*/ 3).number());
        compiled.provenance.queue_seconds =
            std::bit_cast<double>(FieldOf(reader.bytes(), /*queue_seconds*/ 2).number());
        break;
      case /*steps*/ 13:
        result_code = FieldOf(reader.bytes(), /*result_code*/ 5).number();
        compiled.provenance.miss_reasons = AllOf(reader.bytes(), /*miss_reasons*/ 10);
        break;
      case /*name*/ 19:
        compiled.provenance.name = reader.bytes();
        break;
      case /*compiler_verdict*/ 15:
        compiler_verdict = reader.number() != 0;
        break;
      case /*ptx*/ 14:
        compiled.ptx = reader.bytes();
        break;
      default:
        break;
    }
  }
  // After any other error NVRTC's program is in a state that is not worth imitating.
  compiled.failed = compiler_verdict && result_code == kErrorCompilation;
  if (reader.ok() && compiled.failed) return compiled;
  if (!reader.ok() || !success || binary.empty()) return std::nullopt;
  (kind == kPtx ? compiled.ptx : kind == kLtoIr ? compiled.ltoir : compiled.cubin) = binary;
  return compiled;
}

Provenance DecodeProvenance(std::string_view looked_up) {
  const Reader outcome = FieldOf(looked_up, /*outcome*/ 1);
  return {
      .cache_outcome = FieldOf(looked_up, /*cache*/ 2).number(),
      .compile_seconds = std::bit_cast<double>(FieldOf(outcome.bytes(), /*seconds*/ 5).number()),
      .queue_seconds = std::bit_cast<double>(FieldOf(looked_up, /*queue_seconds*/ 7).number()),
      .name = std::string(FieldOf(looked_up, /*name*/ 5).bytes()),
      .miss_reasons = AllOf(looked_up, /*miss_reasons*/ 6)};
}

bool ToolIsAbsent(std::string_view lease) {
  return FieldOf(lease, /*tool_absent*/ 2).number() != 0;
}

}  // namespace cujit::dropin
