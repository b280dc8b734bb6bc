#ifndef CUJIT_SERVER_LOG_H_
#define CUJIT_SERVER_LOG_H_

namespace cujit {

// Sends LOG lines to standard error: all of ours, and the warnings and errors of libraries.
void StartLogging();

}  // namespace cujit

#endif  // CUJIT_SERVER_LOG_H_
