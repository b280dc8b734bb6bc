#include "server/toolkit/discovery.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "server/toolkit/libraries.h"
#include "tests/support/scratch.h"

namespace cujit::toolkit {
namespace {

using Strings = std::vector<std::string>;

class Layouts : public ::testing::Test {
 protected:
  Discovery Find(const std::string& folder, const Strings& files) {
    for (const std::string& file : files) root.Write(folder + file, "");
    return Discover({{root.path(), "test"}}, watch);
  }

  testing::Scratch root;
  PathWatch watch;
};

TEST_F(Layouts, PipsCu13ComesBeforeItsCu12) {
  const std::string pip = "lib/python3.12/site-packages/nvidia/";
  const Discovery found =
      Find(pip, {"cuda_nvrtc/lib/libnvrtc.so.12", "nvjitlink/lib/libnvJitLink.so.12",
                 "cuda_nvcc/nvvm/lib64/libnvvm.so", "cuda_nvcc/nvvm/libdevice/libdevice.10.bc",
                 "cuda_runtime/include/cuda_runtime.h", "cuda_cccl/include/cuda/std/version",
                 "cu13/lib/libnvrtc.so.13", "cu13/lib/libnvvm.so.4",
                 "cu13/include/cccl/cuda/std/version"});
  ASSERT_EQ(found.toolkits.size(), 2);
  const std::string base = root / pip;
  EXPECT_EQ(found.toolkits[0].nvrtc, base + "cu13/lib/libnvrtc.so.13");
  EXPECT_EQ(found.toolkits[0].nvjitlink, "");
  EXPECT_EQ(found.toolkits[0].include_folders,
            (Strings{base + "cu13/include", base + "cu13/include/cccl"}));
  EXPECT_EQ(found.toolkits[1].nvjitlink, base + "nvjitlink/lib/libnvJitLink.so.12");
  EXPECT_EQ(found.toolkits[1].libdevice, base + "cuda_nvcc/nvvm/libdevice/libdevice.10.bc");
  EXPECT_EQ(found.toolkits[1].include_folders,
            (Strings{base + "cuda_runtime/include", base + "cuda_cccl/include"}));
}

TEST_F(Layouts, CondasHeadersAreUnderTargets) {
  const Discovery found =
      Find("", {"lib/libnvrtc.so.13", "nvvm/lib64/libnvvm.so.4", "include/zlib.h",
                "targets/x86_64-linux/include/cuda_runtime.h"});
  ASSERT_EQ(found.toolkits.size(), 1);
  EXPECT_EQ(found.toolkits[0].nvvm, root / "nvvm/lib64/libnvvm.so.4");
  EXPECT_EQ(found.toolkits[0].include_folders, Strings{root / "targets/x86_64-linux/include"});
}

TEST_F(Layouts, ADistributionMayHoldTwoMajors) {
  const Discovery found =
      Find("lib/", {"x86_64-linux-gnu/libnvrtc.so.12", "x86_64-linux-gnu/libnvrtc.so.13",
                    "x86_64-linux-gnu/libnvJitLink.so.12",
                    "nvidia-cuda-toolkit/libdevice/libdevice.10.bc"});
  ASSERT_EQ(found.toolkits.size(), 2);
  EXPECT_EQ(found.toolkits[0].nvjitlink, "");
  EXPECT_EQ(found.toolkits[1].nvjitlink, root / "lib/x86_64-linux-gnu/libnvJitLink.so.12");
  EXPECT_EQ(found.toolkits[1].libdevice,
            root / "lib/nvidia-cuda-toolkit/libdevice/libdevice.10.bc");
}

TEST_F(Layouts, OneToolkitByTwoNamesIsFoundOnce) {
  root.Write("cuda-13.0/lib64/libnvrtc.so.13", "");
  root.Write("cuda-9.2/lib64/libnvrtc.so.9", "");
  root.Write("cuda-12.9/lib64/libnvrtc.so.12", "");
  std::filesystem::create_directory_symlink("cuda-12.9", root / "cuda");
  Strings roots;
  for (const ToolkitFiles& files :
       Discover({{root / "cuda", ""}, {root / "cuda-*", "", true}}, watch).toolkits)
    roots.push_back(files.root);
  EXPECT_EQ(roots, (Strings{root / "cuda", root / "cuda-13.0", root / "cuda-9.2"}));
}

TEST_F(Layouts, ALibrarysFilesAreRankedByFormAndThenByNearestTarget) {
  const Discovery found =
      Find("nvidia/nccl/lib/libnccl_device",
           {".bc", "_sm_80.bc", "_sm_90.bc", "_sm_100.bc", ".a", "_old.bc", ".so"});
  v1::Library library;
  library.set_name("nccl_device");
  const std::vector<v1::Kind> forms = {v1::KIND_NVVM_IR, v1::KIND_ARCHIVE};
  Strings names;
  for (const v1::LibraryFile* file :
       RankFiles(found.libraries, **LookUp(library), forms, formats::Target{90})) {
    names.push_back(std::filesystem::path(file->path()).filename());
  }
  EXPECT_EQ(names, (Strings{"libnccl_device_sm_90.bc", "libnccl_device_sm_80.bc",
                            "libnccl_device.bc", "libnccl_device.a"}));
}

}  // namespace
}  // namespace cujit::toolkit
