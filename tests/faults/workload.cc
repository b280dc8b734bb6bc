#include "tests/faults/workload.h"

#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cache/digest.h"
#include "tests/support/oracle.h"
#include "tests/support/requests.h"
#include "tests/support/samples.h"
#include "tests/support/scratch.h"

namespace cujit::faults {
namespace {

using testing::Numbered;
using testing::Reply;
using testing::Request;

constexpr int kKernels = 24;
constexpr int kBulkVariants = 400;
constexpr size_t kBulkSize = 40'000;
// A call that takes this long has hung.
constexpr absl::Duration kPatience = absl::Minutes(3);

absl::Status Wrong(std::string_view what) { return absl::DataLossError(what); }

absl::StatusOr<std::string> ExpectBinary(const Reply& reply, const std::string& expected) {
  if (!reply.ok()) return reply.status();
  if (!reply->success())
    return Wrong(absl::StrCat("good input was rejected: ", reply->error(), "\n", reply->log()));
  if (reply->binary() != expected || reply->digest() != cache::Digest::Of(expected).Hex() ||
      !reply->log().empty())
    return Wrong("a compile gave other bytes than NVRTC's");
  return reply->cache() == v1::CACHE_OUTCOME_HIT ? "right bytes, hit" : "right bytes, made";
}

absl::StatusOr<std::string> ExpectRejection(const Reply& reply, std::string_view text) {
  if (!reply.ok()) return reply.status();
  const ::testing::AssertionResult rejected = testing::IsRejected(reply, text);
  if (!rejected) return Wrong(absl::StrCat("bad input: ", rejected.message()));
  return "bad input, rightly rejected";
}

}  // namespace

Workload::Workload(Excuse excuse) : excuse_(excuse) {
  cubins_.reserve(kKernels);
  for (int i = 0; i < kKernels; ++i) cubins_.push_back(testing::MakeCubin(Numbered(i)));
}

absl::StatusOr<std::string> Workload::Call(Kind kind, const Client& client, Random& random) {
  const int number = static_cast<int>(random() % kKernels);
  const std::string& cubin = cubins_[number];
  CallOptions call = {.timeout = kPatience, .local_files = random() % 2 == 0};
  switch (kind) {
    case kRepeat:
      return ExpectBinary(client.Compile(Request({Numbered(number)}), call), cubin);
    case kHeader:
      call.local_files = true;
      call.files = [number](const std::string& path) {
        v1::File file;
        file.set_type(path == "/value.h" ? v1::FILE_TYPE_REGULAR : v1::FILE_TYPE_ABSENT);
        file.set_data(absl::StrCat("#define VALUE ", number % 8, "\n"));
        return file;
      };
      return ExpectBinary(
          client.Compile(Request({"#include \"/value.h\"\n"
                                  "extern \"C\" __global__ void put(int* x) { *x = VALUE; }"}),
                         call),
          cubins_[number % 8]);
    case kFetch: {
      const auto artifact = client.GetArtifact(cache::Digest::Of(cubin).Hex(), call);
      if (absl::IsNotFound(artifact.status())) return "fetch, not held";
      if (!artifact.ok()) return artifact.status();
      if (artifact->binary() != cubin) return Wrong("a fetch gave other bytes than NVRTC's");
      return "right bytes, fetched";
    }
    case kBulk: {
      const std::string bulk = cubin + testing::Noise(kBulkSize, random() % kBulkVariants);
      return ExpectBinary(client.Compile(Request({bulk}), call), bulk);
    }
    case kFresh:
      return ExpectBinary(
          client.Compile(Request({absl::StrCat(Numbered(number), "//", ++distinct_)}), call),
          cubin);
    case kMistake: {
      const std::string name = absl::StrCat("undeclared_", ++distinct_);
      return ExpectRejection(client.Compile(Request({"int x = " + name + ";"}), call),
                             "\"" + name + "\" is undefined");
    }
    case kTruncated:
      return ExpectRejection(
          client.Compile(Request({cubin.substr(0, 8 + random() % (cubin.size() - 8))}), call),
          "cut short");
    case kAbandoned: {
      call.timeout = absl::Microseconds(random() % 5000);
      const Reply reply =
          client.Compile(Request({absl::StrCat(Numbered(number), "// left ", random())}), call);
      if (absl::IsDeadlineExceeded(reply.status())) return "abandoned by its caller";
      return ExpectBinary(reply, cubin);
    }
  }
  return Wrong("no such kind of request");
}

bool Workload::Send(Kind kind, const Client& client, Random& random) {
  const absl::StatusOr<std::string> answer = Call(kind, client, random);
  const absl::Status& status = answer.status();
  if (!answer.ok() && (absl::IsDataLoss(status) || !excuse_(status))) {
    Fault(status.ToString());
    return false;
  }
  const std::lock_guard lock(mutex_);
  ++tally_[answer.value_or("clear error, " + absl::StatusCodeToString(status.code()))];
  return answer.ok();
}

void Workload::Fault(const std::string& what) {
  constexpr uint64_t kMostShown = 10;
  if (++faults_ <= kMostShown) std::cout << "FAULT: " + what + "\n" << std::flush;
}

void Workload::PrintTally() {
  const std::lock_guard lock(mutex_);
  for (const auto& [outcome, count] : tally_)
    std::cout << absl::StrFormat("%10d  %s\n", count, outcome);
  std::cout << absl::StrFormat("%10d  wrong answers and other faults\n", faults_.load());
}

}  // namespace cujit::faults
