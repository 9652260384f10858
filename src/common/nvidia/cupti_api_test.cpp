#include "common/nvidia/cupti_api.h"

#include "common/nvidia/cuda_api.h"
#include "common/nvidia/same_abi_test.h"

#ifndef FLYBALL_HAS_CUPTI_HEADER
TEST(CuptiApi, MatchesTheRealHeader) { SKIP_WITHOUT("cupti.h"); }
#else
#include <cupti.h>

namespace flyball::cupti {

TEST(CuptiApi, Signatures) {
  FLYBALL_CUPTI_FUNCTIONS(EXPECT_SAME_SIGNATURE)
  FLYBALL_CUPTI_OPTIONAL_FUNCTIONS(EXPECT_SAME_SIGNATURE)
}

template <class Theirs>
void expect_kernel() {
  EXPECT_SAME_FIELD(Kernel, registers, Theirs, registersPerThread);
  EXPECT_SAME_FIELD(Kernel, start, Theirs, start);
  EXPECT_SAME_FIELD(Kernel, end, Theirs, end);
  EXPECT_SAME_FIELD(Kernel, device, Theirs, deviceId);
  EXPECT_SAME_FIELD(Kernel, stream, Theirs, streamId);
  EXPECT_SAME_FIELD(Kernel, static_shared, Theirs, staticSharedMemory);
  EXPECT_SAME_FIELD(Kernel, dynamic_shared, Theirs, dynamicSharedMemory);
  EXPECT_SAME_FIELD(Kernel, correlation, Theirs, correlationId);
  EXPECT_SAME_FIELD(Kernel, name, Theirs, name);
  EXPECT_SAME_FIELD(Kernel, graph_node, Theirs, graphNodeId);
  EXPECT_EQ(offsetof(Kernel, grid), offsetof(Theirs, gridX));
  EXPECT_EQ(offsetof(Kernel, block), offsetof(Theirs, blockX));
}

template <class Ours, class Theirs>
void expect_transfer() {
  EXPECT_SAME_FIELD(Ours, bytes, Theirs, bytes);
  EXPECT_SAME_FIELD(Ours, start, Theirs, start);
  EXPECT_SAME_FIELD(Ours, end, Theirs, end);
  EXPECT_SAME_FIELD(Ours, device, Theirs, deviceId);
  EXPECT_SAME_FIELD(Ours, stream, Theirs, streamId);
  EXPECT_SAME_FIELD(Ours, correlation, Theirs, correlationId);
  EXPECT_SAME_FIELD(Ours, graph_node, Theirs, graphNodeId);
}

TEST(CuptiApi, RecordsOfCuda12And13) {
  expect_kernel<CUpti_ActivityKernel9>();
  expect_kernel<CUpti_ActivityKernel10>();
  expect_transfer<Transfer, CUpti_ActivityMemcpy5>();
  expect_transfer<Transfer, CUpti_ActivityMemcpy6>();
  expect_transfer<Transfer, CUpti_ActivityMemset4>();
  expect_transfer<PeerCopy, CUpti_ActivityMemcpyPtoP4>();
  EXPECT_SAME_FIELD(Transfer, copy_kind, CUpti_ActivityMemcpy6, copyKind);
  EXPECT_SAME_FIELD(Transfer, source_kind, CUpti_ActivityMemcpy6, srcKind);
  EXPECT_SAME_FIELD(Transfer, target_kind, CUpti_ActivityMemcpy6, dstKind);
  EXPECT_SAME_FIELD(Call, id, CUpti_ActivityAPI, cbid);
  EXPECT_SAME_FIELD(Call, start, CUpti_ActivityAPI, start);
  EXPECT_SAME_FIELD(Call, end, CUpti_ActivityAPI, end);
  EXPECT_SAME_FIELD(Call, thread, CUpti_ActivityAPI, threadId);
  EXPECT_SAME_FIELD(Call, correlation, CUpti_ActivityAPI, correlationId);
}

TEST(CuptiApi, Constants) {
  EXPECT_SAME_VALUE(kSuccess, CUPTI_SUCCESS);
  EXPECT_SAME_VALUE(kOtherSubscriber, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
  EXPECT_SAME_VALUE(kNoMoreRecords, CUPTI_ERROR_MAX_LIMIT_REACHED);
  EXPECT_SAME_VALUE(kSystemThreadIds, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  EXPECT_SAME_VALUE(kUnknownCopy, CUPTI_ACTIVITY_MEMCPY_KIND_UNKNOWN);
  EXPECT_SAME_VALUE(kCopy, CUPTI_ACTIVITY_KIND_MEMCPY);
  EXPECT_SAME_VALUE(kMemset, CUPTI_ACTIVITY_KIND_MEMSET);
  EXPECT_SAME_VALUE(kDriver, CUPTI_ACTIVITY_KIND_DRIVER);
  EXPECT_SAME_VALUE(kRuntime, CUPTI_ACTIVITY_KIND_RUNTIME);
  EXPECT_SAME_VALUE(kContext, CUPTI_ACTIVITY_KIND_CONTEXT);
  EXPECT_SAME_VALUE(kKernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  EXPECT_SAME_VALUE(kPeerCopy, CUPTI_ACTIVITY_KIND_MEMCPY2);
  EXPECT_SAME_VALUE(kDriverDomain, CUPTI_CB_DOMAIN_DRIVER_API);
  EXPECT_SAME_VALUE(kRuntimeDomain, CUPTI_CB_DOMAIN_RUNTIME_API);
  EXPECT_SAME_VALUE(kForcedFlush, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  EXPECT_SAME_VALUE(kPageable, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
  EXPECT_SAME_VALUE(kPinned, CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
  EXPECT_SAME_VALUE(kHostToDevice, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD);
  EXPECT_SAME_VALUE(kDeviceToHost, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH);
  EXPECT_SAME_VALUE(kHostToArray, CUPTI_ACTIVITY_MEMCPY_KIND_HTOA);
  EXPECT_SAME_VALUE(kArrayToHost, CUPTI_ACTIVITY_MEMCPY_KIND_ATOH);
  EXPECT_SAME_VALUE(kHostToHost, CUPTI_ACTIVITY_MEMCPY_KIND_HTOH);
  EXPECT_SAME_VALUE(kPeerToPeer, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP);
}

}  // namespace flyball::cupti

namespace flyball::cuda {

TEST(CudaApi, MatchesTheRealHeader) {
  FLYBALL_CUDA_FUNCTIONS(EXPECT_SAME_SIGNATURE)
  EXPECT_EQ(sizeof(cuda::Uuid), sizeof(CUuuid));
  EXPECT_SAME_VALUE(cuda::kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_SAME_VALUE(cuda::kThreadsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  EXPECT_SAME_VALUE(cuda::kCopyEngines, CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT);
}

}  // namespace flyball::cuda
#endif
