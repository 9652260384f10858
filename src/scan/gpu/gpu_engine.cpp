#include "scan/gpu/gpu_engine.h"

#include <algorithm>

#include "kernel_sources.h"

namespace flyball::scan {

GpuEngine::GpuEngine(const Plan& planned, Device& chosen)
    : plan(planned),
      device(chosen),
      kernel_source(make_kernel_source(planned)),
      query_module_(device, kernel_source.source) {
  if (std::ranges::any_of(plan.summaries, [](const FileSummary& summary) { return summary.page_bytes > 0; }))
    page_module_.emplace(device, std::string(kSourcePages));
}

Result<std::unique_ptr<GpuEngine>> GpuEngine::start(const Plan& plan, Device& device) {
  auto engine = std::make_unique<GpuEngine>(plan, device);
  const Device::Scope scope(device);
  FLY_TRY(scope.status);
  FLY_ASSIGN(engine->filter, engine->query_module_.kernel("scan_filter"));
  FLY_ASSIGN(engine->check, engine->query_module_.kernel("scan_check"));
  FLY_ASSIGN(engine->totals, engine->query_module_.kernel("scan_totals"));
  FLY_ASSIGN(engine->gather, engine->query_module_.kernel("scan_gather"));
  if (engine->page_module_) {
    FLY_ASSIGN(engine->page_kernels.open, engine->page_module_->kernel("pages_open"));
    FLY_ASSIGN(engine->page_kernels.decode, engine->page_module_->kernel("pages_decode"));
  }
  return engine;
}

}  // namespace flyball::scan
