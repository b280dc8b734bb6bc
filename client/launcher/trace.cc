#include "client/launcher/trace.h"

#include <sys/mman.h>

namespace cujit::launcher {

Trace::Trace() : fd_(memfd_create("cujit-trace", MFD_CLOEXEC)) {
  if (ftruncate(fd_.get(), kTraceSize) != 0) return;
  void* memory = mmap(nullptr, kTraceSize, PROT_READ | PROT_WRITE, MAP_SHARED, fd_.get(), 0);
  if (memory == MAP_FAILED) return;
  header_ = static_cast<TraceHeader*>(memory);
  *header_ = {kTraceMagic, sizeof(TraceHeader)};
}

Trace::~Trace() {
  if (header_ != nullptr) munmap(header_, kTraceSize);
}

void Trace::Read(const std::function<void(const Event&)>& take) {
  while (read_ + sizeof(TraceEvent) < kTraceSize) {
    const auto* event =
        reinterpret_cast<const TraceEvent*>(reinterpret_cast<const char*>(header_) + read_);
    const uint32_t size = __atomic_load_n(&event->size, __ATOMIC_ACQUIRE);
    if (size == 0) return;
    const std::string_view path = reinterpret_cast<const char*>(event + 1);
    take({static_cast<TraceKind>(event->kind), event->error, event->version, std::string(path),
          path.end() + 1});
    read_ += size;
  }
}

bool Trace::is_read() const { return read_ == __atomic_load_n(&header_->used, __ATOMIC_ACQUIRE); }

}  // namespace cujit::launcher
