#include "client/launcher/tools.h"

#include "client/launcher/compiler_names.h"

namespace cujit::launcher {

Reading ReadCommandLine(std::string_view tool, const Program& program) {
  static constexpr std::pair<std::string_view, Reading (*)(const Program&)> kTools[] = {
      {"nvcc", ReadNvcc}, {"ptxas", ReadPtxas}, {"gcc", ReadGcc}, {"clang", ReadClang}};
  for (const auto& [name, read] : kTools) {
    if (name == tool) return read(program);
  }
  return dropin::Refusal{dropin::kNotACompile};
}

bool IsPartOfACompiler(const std::string& path, std::string_view argument) {
  const std::string_view name = LastName(path);
  // A script could do anything, but nvcc has a shell run each of its steps.
  if (IsAmong(name, "sh dash bash")) return argument == "-c";
  const std::string_view without_triple = name.substr(name.rfind('-') + 1);
  return *ToolOfProgram(path.c_str()) != '\0' ||
         IsAmong(name, "cicc cudafe++ fatbinary nvlink bin2c __nvcc_device_query") ||
         IsAmong(without_triple, "cc1 cc1plus collect2 as ld ld.bfd ld.gold lld");
}

}  // namespace cujit::launcher
