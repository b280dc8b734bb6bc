// nvJitLink's functions.

#include <elf.h>
#include <nvJitLink.h>

#include "client/common/disk.h"
#include "client/dropin/call_sequence.h"
#include "client/dropin/serve.h"
#include "client/dropin/tools.h"

namespace cujit::dropin {
namespace {

constexpr CallSequence::Api kApi = {
    .create =
        [](const Library& library, void** real, const std::vector<std::string>& options) {
          return library.Call("nvJitLinkCreate", real, static_cast<uint32_t>(options.size()),
                              Pointers(options).data());
        },
    .make =
        [](const Library& library, void* real, const LibraryCall& call) {
          if (call.function == LibraryCall::kFinish) return library.Call("nvJitLinkComplete", real);
          return library.Call("nvJitLinkAddData", real, call.input_type, call.data.c_str(),
                              call.data.size(), call.name ? call.name->c_str() : nullptr);
        },
    .destroy = "nvJitLinkDestroy",
    .getter = "nvJitLinkGet"};

constexpr std::string_view kLtoIrMagic = "\xed\x43\x4e\x7f";
constexpr std::string_view kFatbinMagic = "\x50\xed\x55\xba";
// The runtime's wrapper of a fatbin, which only points to it.
constexpr std::string_view kWrapperMagic = "\xb1\x43\x62\x46";

template <typename Header>
Header HeaderOf(std::string_view data) {
  Header header{};
  data.copy(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

bool IsText(std::string_view data) {
  return !data.starts_with(kLtoIrMagic) && !data.starts_with(kFatbinMagic) &&
         !data.starts_with(ELFMAG) && !data.starts_with("!<arch>");
}

// nvJitLink ignores the size that it is given: it reads text up to a NUL, and a cubin or a fatbin
// as far as its header says. A copy of the input does only if it holds all of that.
bool IsSelfContained(uint32_t type, std::string_view data) {
  if (data.starts_with(kWrapperMagic)) return false;
  if (data.starts_with(ELFMAG)) {
    const auto elf = HeaderOf<Elf64_Ehdr>(data);
    return std::max(elf.e_shoff + uint64_t{elf.e_shnum} * elf.e_shentsize,
                    elf.e_phoff + uint64_t{elf.e_phnum} * elf.e_phentsize) <= data.size();
  }
  if (data.starts_with(kFatbinMagic)) {
    struct Fatbin {
      uint32_t magic;
      uint16_t version;
      uint16_t header_size;
      uint64_t payload_size;
    };
    const auto fatbin = HeaderOf<Fatbin>(data);
    return fatbin.payload_size <= data.size() &&
           fatbin.header_size + fatbin.payload_size <= data.size();
  }
  if (!IsText(data)) return true;
  // The library would read the byte after the end too.
  const char* end = data.data() + data.size();
  return (type == NVJITLINK_INPUT_PTX || type == NVJITLINK_INPUT_ANY) &&
         (data.find('\0') != std::string_view::npos || *end == '\0');
}

// PTX is compiled as it is added, and a container may hold some. In an LTO link that is unlikely.
bool IsQuickToAdd(const CallSequence& link, std::string_view data) {
  const bool is_cubin = data.starts_with(ELFMAG) && HeaderOf<Elf64_Ehdr>(data).e_machine == EM_CUDA;
  return !IsText(data) && (is_cubin || data.starts_with(kLtoIrMagic) || link.HasOption("-lto"));
}

Reply Create(const Function& function, void** handle, int count, const char* const* options) {
  if (!IsWhole(options, count) || count == 0) return std::nullopt;
  return CallSequence::Create(function.library, kApi, handle, {options, options + count});
}

Reply AddData(const Function& /*function*/, void* handle, uint32_t type, const char* bytes,
              size_t size, const char* name) {
  auto* link = Handle::As<CallSequence>(handle);
  if (link == nullptr || bytes == nullptr || size == 0 || !IsSelfContained(type, {bytes, size}))
    return std::nullopt;
  return link->Make({.function = LibraryCall::kAdd,
                     .input_type = type,
                     .name = name == nullptr ? std::nullopt : std::optional<std::string>(name),
                     .data = {bytes, size}},
                    IsQuickToAdd(*link, {bytes, size}));
}

// It is read now, since the program may remove it as soon as this returns.
Reply AddFile(const Function& function, void* handle, uint32_t type, const char* path) {
  if (Handle::As<CallSequence>(handle) == nullptr || path == nullptr) return std::nullopt;
  const common::DiskFile file = common::Disk("").Read(path);
  return AddData(function, handle, type, file.data.c_str(), file.data.size(), path);
}

Reply Complete(const Function& function, void* handle) {
  if (auto* link = Handle::As<CallSequence>(handle))
    return link->Make({LibraryCall::kFinish}, /*is_quick=*/false);
  const LocalCompile timed(function.library);
  return function.library.Call(function.name, handle);
}

}  // namespace

const Tool& NvJitLink() {
  static const Tool& tool = *new Tool{
      .name = "nvjitlink",
      .stem = "libnvJitLink",
      .majors = {12, 13},
      .functions = {{"nvJitLinkCreate", Handler<Create>},
                    {"nvJitLinkDestroy", Handler<Handle::Destroy>},
                    {"nvJitLinkAddData", Handler<AddData>},
                    {"nvJitLinkAddFile", Handler<AddFile>},
                    {"nvJitLinkComplete", Handler<Complete>},
                    {"nvJitLinkGetLinkedCubinSize", Handler<CallSequence::GetSize>},
                    {"nvJitLinkGetLinkedCubin", Handler<CallSequence::Get>},
                    {"nvJitLinkGetLinkedPtxSize", Handler<CallSequence::GetSize>},
                    {"nvJitLinkGetLinkedPtx", Handler<CallSequence::Get>},
                    {"nvJitLinkGetLinkedLTOIRSize", Handler<CallSequence::GetSize>},
                    {"nvJitLinkGetLinkedLTOIR", Handler<CallSequence::Get>},
                    {"nvJitLinkGetErrorLogSize", Handler<CallSequence::GetSize>},
                    {"nvJitLinkGetErrorLog", Handler<CallSequence::Get>},
                    {"nvJitLinkGetInfoLogSize", Handler<CallSequence::GetSize>},
                    {"nvJitLinkGetInfoLog", Handler<CallSequence::Get>},
                    {"nvJitLinkVersion"}},
      .variables = {"NV_NVVM_VERSION", "LIBNVVM_NVVM_VERSION", "NVVM_IR_VER_CHK",
                    "LLVM_OVERRIDE_PRODUCER", "DUMP_KNOBS_TO_FILE", "NVJITLINK_TRACE_MESSAGES"},
      .out_of_memory_code = NVJITLINK_ERROR_INTERNAL};
  return tool;
}

}  // namespace cujit::dropin
