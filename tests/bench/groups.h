#ifndef CUJIT_TESTS_BENCH_GROUPS_H_
#define CUJIT_TESTS_BENCH_GROUPS_H_

// Each measures a few things and prints their rows.
namespace cujit::bench {

void Misses();
void Workers();
void Hits();
void Footprint();

}  // namespace cujit::bench

#endif  // CUJIT_TESTS_BENCH_GROUPS_H_
