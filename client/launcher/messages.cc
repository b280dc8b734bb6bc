#include "client/launcher/messages.h"

#include "client/dropin/wire.h"

namespace cujit::launcher {
namespace {

using dropin::FieldOf;
using dropin::kCompileWithFiles;
using dropin::Reader;
using dropin::Writer;

// Raise it when a launcher's entries come to mean something else, or may have been wrong.
constexpr std::string_view kRecipe = "launcher 1";
// All of a user's launchers share one session, so each file is read again only when it has changed.
constexpr std::string_view kSession = "cujit launcher 1";
static_assert(kSession.size() == 16);

template <typename Pairs>
void WritePairs(Writer& out, uint32_t field, const Pairs& pairs) {
  for (const auto& pair : pairs) {
    out.Message(field, [&] {
      out.Bytes(/*name*/ 1, pair.first);
      out.Bytes(/*data or value*/ 2, pair.second);
    });
  }
}

}  // namespace

std::string EncodeLookUp(const Action& action) {
  Writer out;
  out.Message(kCompileWithFiles, [&] {
    out.Message(/*look_up*/ 5, [&] {
      out.Message(/*action*/ 1, [&] {
        out.Bytes(/*tool*/ 1, action.tool);
        out.Bytes(/*tool_build*/ 2, kRecipe);
        for (const std::string& argument : action.arguments) out.Bytes(/*arguments*/ 3, argument);
        WritePairs(out, /*inputs*/ 5, action.inputs);
        out.Bytes(/*working_directory*/ 6, action.working_directory);
        WritePairs(out, /*properties*/ 7, action.properties);
      });
      if (action.is_part) out.Number(/*part*/ 3, 1);
    });
    out.Bytes(/*session*/ 4, kSession);
    if (!action.name.empty())
      out.Message(/*description*/ 8, [&] { out.Bytes(/*name*/ 1, action.name); });
  });
  return out.Take();
}

std::string EncodeHandIn(const std::vector<Row>& rows, const Outcome* outcome) {
  Writer out;
  out.Message(kCompileWithFiles, [&] {
    out.Message(/*hand_in*/ 6, [&] {
      for (const auto& row : rows) {
        out.Message(/*files*/ 1, [&] {
          out.Bytes(/*path*/ 1, row.first);
          dropin::WriteFile(out, /*file*/ 2, row.second);
        });
      }
      if (outcome == nullptr) return;
      const bool refused = outcome->refusal != dropin::kNoFallback;
      out.Message(/*outcome*/ 2, [&] {
        out.Number(/*result_code*/ 1, outcome->refusal);
        if (outcome->refusal == dropin::kCompileFailed)
          out.Bytes(/*error*/ 2, "the compile failed");
        out.Bytes(/*log*/ 3, outcome->log);
        WritePairs(out, /*outputs*/ 4, outcome->outputs);
      });
      if (refused) out.Number(/*do_not_store*/ 3, 1);
    });
  });
  return out.Take();
}

std::optional<LookedUp> DecodeLookedUp(std::string_view message) {
  LookedUp found{.provenance = dropin::DecodeProvenance(message),
                 .stored = FieldOf(message, /*stored*/ 3).number() != 0};
  Reader reader(FieldOf(message, /*outcome*/ 1).bytes());
  while (reader.Next()) {
    if (reader.field() == /*result_code*/ 1) {
      if (reader.number() >= dropin::kFallbackCount) return std::nullopt;
      found.outcome.refusal = static_cast<dropin::Fallback>(reader.number());
    }
    if (reader.field() == /*log*/ 3) found.outcome.log = reader.bytes();
    if (reader.field() == /*outputs*/ 4) {
      found.outcome.outputs[FieldOf(reader.bytes(), /*name*/ 1).bytes()] =
          FieldOf(reader.bytes(), /*data*/ 2).bytes();
    }
  }
  return reader.ok() ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace cujit::launcher
