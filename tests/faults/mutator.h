#ifndef CUJIT_TESTS_FAULTS_MUTATOR_H_
#define CUJIT_TESTS_FAULTS_MUTATOR_H_

#include <cstdint>
#include <string>
#include <vector>

namespace cujit::faults {

// One of `samples` with a few random faults. The same arguments give the same bytes.
std::string Mutant(const std::vector<std::string>& samples, uint64_t seed, uint64_t run);

}  // namespace cujit::faults

#endif  // CUJIT_TESTS_FAULTS_MUTATOR_H_
