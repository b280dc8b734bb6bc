// A source whose folder does not exist is compiled under the folder /cujit/absent, so that requests
// which differ only in that folder share a result. NVRTC gives an include of the program's own name
// the program itself, so the real name must stay wherever the source may include it. Pure.

#ifndef CUJIT_SERVER_API_ABSENT_FOLDER_H_
#define CUJIT_SERVER_API_ABSENT_FOLDER_H_

#include "cache/manifest.h"
#include "server/plan/plan.h"
#include "server/tools/nvrtc/source.h"

namespace cujit::api {

using tools::nvrtc::HasHeaderOfItsName;

// The name to compile under, where the input says that the folder in `name` is absent.
std::string NameInAbsentFolder(std::string_view name);

// Whether an include of the real name could pass without a trace in the manifest.
bool MayIncludeItselfUnseen(const v1::Action& renamed, std::string_view real_name);

// Whether the compile of a renamed source has looked at a path that may be its real name. With
// `must_exist`, only a file that was there counts.
bool SoughtItsOwnName(const v1::Action& renamed, const cache::Manifest& manifest, bool must_exist);

}  // namespace cujit::api

#endif  // CUJIT_SERVER_API_ABSENT_FOLDER_H_
