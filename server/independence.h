#ifndef CUJIT_SERVER_INDEPENDENCE_H_
#define CUJIT_SERVER_INDEPENDENCE_H_

namespace cujit {

// An automatic daemon serves all of a user's processes, but is the child of just one, which mpirun
// or srun may have bound to a core. This undoes what a process can undo by itself: the binding to
// CPUs and memory nodes, the soft limits, and an idle scheduling class. Its cgroups and hard limits
// stay, and with them whatever the job as a whole may use. It must come before any thread starts.
void ShedTheStartersLimits();

}  // namespace cujit

#endif  // CUJIT_SERVER_INDEPENDENCE_H_
