#ifndef CUJIT_SERVER_WORKER_JOB_RUNNER_H_
#define CUJIT_SERVER_WORKER_JOB_RUNNER_H_

#include "server/worker/virtual_files.h"

namespace cujit::worker {

// Runs one job in this process, among virtual files, and notes in the result whatever puts it in
// doubt. The backend must have been prepared. `attachment` is as for VirtualFiles.
Result RunJob(Backend& backend, const Job& job, int attachment, VirtualFiles::Ask ask);

}  // namespace cujit::worker

#endif  // CUJIT_SERVER_WORKER_JOB_RUNNER_H_
