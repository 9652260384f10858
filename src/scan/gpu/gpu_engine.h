// The GPU engine: a plan's kernels, loaded on a device, and the lanes that run them.
#pragma once

#include "scan/gpu/kernel_source.h"
#include "scan/gpu/module.h"
#include "scan/gpu/page_batch.h"
#include "scan/plan/lane.h"

namespace flyball::scan {

class GpuEngine {
 public:
  /// The kernels compile while the context starts.
  static Result<std::unique_ptr<GpuEngine>> start(const Plan& plan, Device& device);

  GpuEngine(const Plan& planned, Device& chosen);

  bool is_from_cache() const { return query_module_.is_from_cache(); }

  /// With `keep_on_gpu`, the columns that the GPU compacts stay in its memory.
  Result<std::unique_ptr<Lane>> make_lane(bool keep_on_gpu) const;

  const Plan& plan;
  Device& device;
  const KernelSource kernel_source;
  cuda::Kernel filter = nullptr;
  cuda::Kernel check = nullptr;
  cuda::Kernel totals = nullptr;
  cuda::Kernel gather = nullptr;
  PageKernels page_kernels;

 private:
  Module query_module_;
  std::optional<Module> page_module_;  ///< The same for every query, so it is compiled only once.
};

}  // namespace flyball::scan
