#ifndef CUJIT_CLIENT_DROPIN_CALL_SEQUENCE_H_
#define CUJIT_CLIENT_DROPIN_CALL_SEQUENCE_H_

#include "client/dropin/call_messages.h"
#include "client/dropin/handle.h"
#include "client/dropin/serve.h"

namespace cujit::dropin {

// Stands for an nvJitLinkHandle or an nvvmProgram. The usual course is to create it, add inputs,
// finish once and read the results.
//
// Every call has the result that the real library gives, there and then. The real library makes the
// quick calls itself, for as long as it is not behind. A slow call is sent to the daemon instead,
// together with all the calls before it, and from then on the real library is behind.
class CallSequence : public Handle {
 public:
  // How to call one of the two libraries.
  struct Api {
    int (*create)(const Library&, void** real, const std::vector<std::string>& options);
    int (*make)(const Library&, void* real, const LibraryCall&);
    std::string_view destroy;
    // What the name of each GetX starts with.
    std::string_view getter;
  };

  // Creates the real handle too, unless the library is known to take those options.
  static Reply Create(Library& library, const Api& api, void** handle,
                      std::vector<std::string> options);
  ~CallSequence() override;

  bool HasOption(std::string_view option) const;
  int Make(LibraryCall call, bool is_quick);
  // The handlers of the GetXSize and GetX pairs.
  static Reply GetSize(const Function& function, void* handle, size_t* size);
  static Reply Get(const Function& function, void* handle, char* bytes);

  void* TakeOver() override;

 private:
  CallSequence(Library& library, const Api& api, std::vector<std::string> options)
      : library_(library), api_(api), options_(std::move(options)) {}

  bool IsBehind() const { return made_ < calls_.size(); }
  // Gives the result of the last call.
  int CatchUp();
  // As Serve. With nothing, `state_` is now that after the last call.
  std::optional<Unserved> AskDaemon();
  Refusal WhyNotAsk() const;
  // Null unless the daemon's state stands and has what that function gives.
  const LibraryOutput* OutputFor(std::string_view function) const;
  // For a getter, which changes nothing: the real library may answer it without taking over.
  template <typename Pointer>
  Reply AskReal(const Function& function, Pointer pointer);

  Library& library_;
  const Api& api_;
  const std::vector<std::string> options_;
  // The real library keeps pointers into their data.
  std::deque<LibraryCall> calls_;
  // How many of them it has made.
  size_t made_ = 0;
  void* real_ = nullptr;
  // Set once the real library has taken over.
  std::optional<Unserved> unserved_;
  // How long the calls that the daemon has answered would have taken.
  double seconds_spared_ = 0;
  LibraryState state_;
  // What finishing now would lead to, if the daemon has said.
  std::optional<LibraryState> finished_;
};

}  // namespace cujit::dropin

#endif  // CUJIT_CLIENT_DROPIN_CALL_SEQUENCE_H_
