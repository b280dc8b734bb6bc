// The headers that most files need. Parsing them would be two thirds of the build, so they are
// precompiled, each kind of target taking more of them (pch.bzl). A file must still include what it
// uses.
#include "external/env/prebuilt_abi.h"
// Only that must come first.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <thread>
#include <vector>

#ifdef CUJIT_WITH_LIBRARIES
#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/log/check.h>
#include <absl/log/log.h>
#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/generated_message_reflection.h>
#include <google/protobuf/generated_message_tctable_impl.h>
#include <google/protobuf/map_field.h>
#include <google/protobuf/message.h>
#endif

#ifdef CUJIT_WITH_API
#include <cujit/v1/local.pb.h>
#endif

#ifdef CUJIT_WITH_GTEST
#include <gtest/gtest.h>
#endif
