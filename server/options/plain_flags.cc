#include "server/options/plain_flags.h"

namespace cujit::options {
namespace {

// In the order of the releases that document them. tests/nvrtc_flags_test.cc compares this table
// with the documentation in nvrtc.h and with what the libraries really write.
constexpr PlainFlag kPlainFlags[] = {
    // CUDA 12.0.
    {"display-error-number", "err-no"},
    {"modify-stack-limit", "modify-stack-limit", /*takes_value=*/true},
    {"optix-ir", "optix-ir"},
    {"version-ident", "dQ", /*takes_value=*/true},
    // CUDA 12.3 and 12.6.
    {"jump-table-density", "jtd", /*takes_value=*/true},
    {"device-stack-protector", "device-stack-protector", /*takes_value=*/true},
    // CUDA 13.1.
    {"warning-as-error", "Werror", /*takes_value=*/true},
    {"Wreorder", "Wreorder"},
    // CUDA 13.3. The first two make Tile IR, which holds the working directory.
    {"enable-tile", "enable-tile", /*takes_value=*/false, /*records_places=*/true},
    {"tile-only", "tile-only", /*takes_value=*/false, /*records_places=*/true},
    {"simt-only", "simt-only"},
    {"diagnose-implicit-tile-var", "diagnose-implicit-tile-var"},
    // The documentation gives --default-tile as its long name, which the library refuses.
    {"tile-as-default-execution-space", "default-tile"},
    // CUDA 13.4.
    {"ffinite-math-only", "ffinite-math-only"},
    {"fmax-errors", "fmax-errors", /*takes_value=*/true},
    {"fno-signed-zeros", "fno-signed-zeros"},
    {"utf-8", "utf-8"},
    {"Wconversion", "Wconversion"},
    // CUDA 13.5.
    {"tile-preview", "tile-preview", /*takes_value=*/true},
};

}  // namespace

const PlainFlag* FindPlainFlag(std::string_view name) {
  for (const PlainFlag& flag : kPlainFlags) {
    if (name == flag.long_name || name == flag.short_name) return &flag;
  }
  return nullptr;
}

}  // namespace cujit::options
