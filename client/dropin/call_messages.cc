#include "client/dropin/call_messages.h"

#include "client/dropin/wire.h"

namespace cujit::dropin {
namespace {

void WriteCall(Writer& out, const LibraryCall& call) {
  out.Number(/*function*/ 1, call.function);
  out.Number(/*input_type*/ 2, call.input_type);
  if (call.name) out.Bytes(/*name*/ 3, *call.name);
  out.Bytes(/*data*/ 4, call.data);
  for (const std::string& option : call.options) out.Bytes(/*options*/ 5, option);
}

std::optional<LibraryState> DecodeState(std::string_view message) {
  LibraryState state{static_cast<int>(FieldOf(message, /*result_code*/ 1).number())};
  Reader reader(message);
  while (reader.Next()) {
    if (reader.field() != /*outputs*/ 2) continue;
    const LibraryOutput& output =
        state.outputs.emplace_back(std::string(FieldOf(reader.bytes(), /*name*/ 1).bytes()),
                                   FieldOf(reader.bytes(), /*size*/ 2).number(),
                                   std::string(FieldOf(reader.bytes(), /*data*/ 3).bytes()));
    // The data goes into a buffer that the program has made for `size`.
    if (output.data.size() > output.size + 1) return std::nullopt;
  }
  return reader.ok() ? std::optional(std::move(state)) : std::nullopt;
}

}  // namespace

std::string EncodeCalls(std::string_view tool, const std::vector<std::string>& options,
                        const std::deque<LibraryCall>& calls, const Context& context) {
  Writer out;
  out.Message(/*compile_with_files*/ 1, [&] {
    out.Message(/*look_up*/ 5, [&] {
      out.Message(/*calls*/ 2, [&] {
        out.Bytes(/*tool*/ 1, tool);
        out.Bytes(/*build_id*/ 2, context.build_id);
        out.Bytes(/*path*/ 3, context.path);
        for (const std::string& option : options) out.Bytes(/*options*/ 4, option);
        for (const LibraryCall& call : calls)
          out.Message(/*calls*/ 5, [&] { WriteCall(out, call); });
        out.Bytes(/*working_directory*/ 6, context.working_directory);
        out.Fixed64(/*max_queue_seconds*/ 7, context.max_queue_seconds);
      });
    });
    out.Bytes(/*session*/ 4, context.session);
    out.Fixed64(/*lease_seconds*/ 7, context.lease_seconds);
  });
  return out.Take();
}

CallsReply DecodeCallsReply(std::string_view reply) {
  const Reader outcome = FieldOf(reply, /*outcome*/ 1);
  CallsReply decoded{.provenance = DecodeProvenance(reply)};
  Reader reader(outcome.bytes());
  while (reader.Next()) {
    if (reader.field() != /*outputs*/ 4) continue;
    const std::string_view name = FieldOf(reader.bytes(), /*name*/ 1).bytes();
    const std::string_view data = FieldOf(reader.bytes(), /*data*/ 2).bytes();
    if (name == "state") decoded.state = DecodeState(data);
    if (name == "finished") decoded.finished = DecodeState(data);
  }
  decoded.in_doubt =
      outcome.field() == 0 || !reader.ok() || FieldOf(reply, /*in_doubt*/ 4).number() != 0;
  return decoded;
}

}  // namespace cujit::dropin
