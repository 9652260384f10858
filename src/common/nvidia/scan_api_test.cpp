// The driver, NVRTC and cuFile, as the scan declares them.
#include "common/nvidia/cuda_work_api.h"
#include "common/nvidia/cufile_api.h"
#include "common/nvidia/nvrtc_api.h"
#include "common/nvidia/same_abi_test.h"

#if !__has_include(<cufile.h>) || !__has_include(<nvrtc.h>)
TEST(ScanApis, MatchTheRealHeaders) { SKIP_WITHOUT("cuda.h, nvrtc.h and cufile.h"); }
#else
#include <cuda.h>
#include <cufile.h>
#include <nvrtc.h>

namespace flyball {

// A header may turn a name into that of a newer version, which is then the one whose signature is compared.
#define AFTER_MACROS(symbol) #symbol
#define CHECK(member, symbol, parameters)      \
  EXPECT_STREQ(#symbol, AFTER_MACROS(symbol)); \
  EXPECT_TRUE(same_signature(decltype(Api::member){}, static_cast<decltype(&symbol)>(nullptr))) << #symbol;

TEST(CudaWorkApi, MatchesTheRealHeader) {
  using Api = cuda::WorkApi;
  FLYBALL_CUDA_WORK_FUNCTIONS(CHECK)
  EXPECT_SAME_VALUE(cuda::kNotReady, CUDA_ERROR_NOT_READY);
  EXPECT_SAME_VALUE(cuda::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_SAME_VALUE(cuda::kNotStarted, CUDA_ERROR_NOT_INITIALIZED);
  EXPECT_SAME_VALUE(cuda::kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_SAME_VALUE(cuda::kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  EXPECT_SAME_VALUE(cuda::kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  EXPECT_SAME_VALUE(cuda::kTallestGrid, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  EXPECT_SAME_VALUE(cuda::kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
  EXPECT_SAME_VALUE(cuda::kEventBlockingSync, CU_EVENT_BLOCKING_SYNC);
  EXPECT_SAME_VALUE(cuda::kEventNoTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_SAME_VALUE(cuda::kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
}

TEST(NvrtcApi, MatchesTheRealHeader) {
  using nvrtc::Api;
  FLYBALL_NVRTC_FUNCTIONS(CHECK)
  EXPECT_SAME_VALUE(nvrtc::kSuccess, NVRTC_SUCCESS);
}

namespace cufile {

template <class R, class... Ours, class S, class... Theirs>
constexpr bool same_call(R (* /*ours*/)(Ours...), S (* /*theirs*/)(Theirs...)) {
  return std::is_same_v<std::conditional_t<std::is_same_v<R, Outcome>, CUfileError_t, R>, S> &&
         (passed_alike<Ours, Theirs>() && ...);
}

TEST(CuFileApi, Signatures) {
#define CHECK_CALL(result, member, symbol, parameters) \
  EXPECT_STREQ(#symbol, AFTER_MACROS(symbol));         \
  EXPECT_TRUE(same_call(decltype(Api::member){}, static_cast<decltype(&symbol)>(nullptr))) << #symbol;
  FLYBALL_CUFILE_FUNCTIONS(CHECK_CALL)
  FLYBALL_CUFILE_NEWER_FUNCTIONS(CHECK_CALL)
}

TEST(CuFileApi, LayoutsAndConstants) {
  EXPECT_EQ(sizeof(Outcome), sizeof(CUfileError_t));
  EXPECT_SAME_FIELD(Outcome, code, CUfileError_t, err);
  EXPECT_EQ(sizeof(Descriptor), sizeof(CUfileDescr_t));
  EXPECT_EQ(offsetof(Descriptor, fd), offsetof(CUfileDescr_t, handle.fd));
  EXPECT_EQ(offsetof(Descriptor, operations), offsetof(CUfileDescr_t, fs_ops));
  EXPECT_SAME_FIELD(Stats, gpu_count, CUfileStatsLevel3_t, num_gpus);
  EXPECT_SAME_FIELD(Stats, gpus, CUfileStatsLevel3_t, per_gpu_stats);
  EXPECT_SAME_FIELD(GpuStats, p2p_reads, CUfilePerGpuStats_t, n_p2p_reads);
  EXPECT_SAME_FIELD(GpuStats, nvfs_reads, CUfilePerGpuStats_t, n_nvfs_reads);
  EXPECT_SAME_FIELD(GpuStats, posix_reads, CUfilePerGpuStats_t, n_posix_reads);
  EXPECT_SAME_VALUE(kSuccess, CU_FILE_SUCCESS);
  EXPECT_SAME_VALUE(kAlreadyOpen, CU_FILE_DRIVER_ALREADY_OPEN);
  EXPECT_SAME_VALUE(kDescriptorIsFd, CU_FILE_HANDLE_TYPE_OPAQUE_FD);
  EXPECT_SAME_VALUE(kLogFileParameter, CUFILE_PARAM_ENV_LOGFILE_PATH);
}

}  // namespace cufile
}  // namespace flyball
#endif
