#include "common/nvidia/nvml_api.h"

#include "common/nvidia/same_abi_test.h"

#ifndef FLYBALL_HAS_NVML_HEADER
TEST(NvmlApi, MatchesTheRealHeader) { SKIP_WITHOUT("nvml.h"); }
#else
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <nvml.h>

namespace flyball::nvml {

TEST(NvmlApi, Signatures){FLYBALL_NVML_FUNCTIONS(EXPECT_SAME_SIGNATURE)}

TEST(NvmlApi, Layouts) {
  EXPECT_EQ(sizeof(Utilization), sizeof(nvmlUtilization_t));
  EXPECT_SAME_FIELD(Utilization, memory, nvmlUtilization_t, memory);
  EXPECT_EQ(sizeof(Process), sizeof(nvmlProcessInfo_t));
  EXPECT_SAME_FIELD(Process, pid, nvmlProcessInfo_t, pid);
  EXPECT_SAME_FIELD(Process, memory, nvmlProcessInfo_t, usedGpuMemory);
  EXPECT_EQ(sizeof(Field), sizeof(nvmlFieldValue_t));
  EXPECT_SAME_FIELD(Field, id, nvmlFieldValue_t, fieldId);
  EXPECT_SAME_FIELD(Field, type, nvmlFieldValue_t, valueType);
  EXPECT_SAME_FIELD(Field, code, nvmlFieldValue_t, nvmlReturn);
  EXPECT_SAME_FIELD(Field, as_wide, nvmlFieldValue_t, value);
  EXPECT_SAME_FIELD(GpmSupport, supported, nvmlGpmSupport_t, isSupportedDevice);
  EXPECT_EQ(sizeof(GpmMetric), sizeof(nvmlGpmMetric_t));
  EXPECT_SAME_FIELD(GpmMetric, code, nvmlGpmMetric_t, nvmlReturn);
  EXPECT_SAME_FIELD(GpmMetric, value, nvmlGpmMetric_t, value);
  EXPECT_GE(sizeof(GpmQuery), sizeof(nvmlGpmMetricsGet_t));
  EXPECT_SAME_FIELD(GpmQuery, count, nvmlGpmMetricsGet_t, numMetrics);
  EXPECT_EQ(offsetof(GpmQuery, earlier), offsetof(nvmlGpmMetricsGet_t, sample1));
  EXPECT_EQ(offsetof(GpmQuery, later), offsetof(nvmlGpmMetricsGet_t, sample2));
  EXPECT_EQ(offsetof(GpmQuery, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
}

TEST(NvmlApi, Constants) {
  EXPECT_SAME_VALUE(kSuccess, NVML_SUCCESS);
  EXPECT_SAME_VALUE(kUninitialized, NVML_ERROR_UNINITIALIZED);
  EXPECT_SAME_VALUE(kNotSupported, NVML_ERROR_NOT_SUPPORTED);
  EXPECT_SAME_VALUE(kNoPermission, NVML_ERROR_NO_PERMISSION);
  EXPECT_SAME_VALUE(kNotFound, NVML_ERROR_NOT_FOUND);
  EXPECT_SAME_VALUE(kInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE);
  EXPECT_SAME_VALUE(kDriverNotLoaded, NVML_ERROR_DRIVER_NOT_LOADED);
  EXPECT_SAME_VALUE(kFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND);
  EXPECT_SAME_VALUE(kGpuIsLost, NVML_ERROR_GPU_IS_LOST);
  EXPECT_SAME_VALUE(kResetRequired, NVML_ERROR_RESET_REQUIRED);
  EXPECT_SAME_VALUE(kVersionMismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  EXPECT_SAME_VALUE(kBlocked, NVML_ERROR_OPERATING_SYSTEM);
  EXPECT_SAME_VALUE(kGpuNotFound, NVML_ERROR_GPU_NOT_FOUND);
  EXPECT_SAME_VALUE(kVolta, NVML_DEVICE_ARCH_VOLTA);
  EXPECT_SAME_VALUE(kClockGraphics, NVML_CLOCK_GRAPHICS);
  EXPECT_SAME_VALUE(kClockSm, NVML_CLOCK_SM);
  EXPECT_SAME_VALUE(kVirtualGuest, NVML_GPU_VIRTUALIZATION_MODE_VGPU);
  EXPECT_SAME_VALUE(kVirtualHost, NVML_GPU_VIRTUALIZATION_MODE_HOST_VGPU);
  EXPECT_SAME_VALUE(kFieldInstantPower, NVML_FI_DEV_POWER_INSTANT);
  EXPECT_SAME_VALUE(kValueUnsigned, NVML_VALUE_TYPE_UNSIGNED_INT);
  EXPECT_SAME_VALUE(kTextSize, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
  EXPECT_SAME_VALUE(kTextSize, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
  EXPECT_SAME_VALUE(kGpmVersion, NVML_GPM_METRICS_GET_VERSION);
  EXPECT_SAME_VALUE(kGpmVersion, NVML_GPM_SUPPORT_VERSION);
  EXPECT_SAME_VALUE(kGpmBusy, NVML_GPM_METRIC_GRAPHICS_UTIL);
  EXPECT_SAME_VALUE(kGpmTensor, NVML_GPM_METRIC_ANY_TENSOR_UTIL);
  EXPECT_SAME_VALUE(kGpmDram, NVML_GPM_METRIC_DRAM_BW_UTIL);
  EXPECT_SAME_VALUE(kGpmFp64, NVML_GPM_METRIC_FP64_UTIL);
  EXPECT_SAME_VALUE(kGpmFp32, NVML_GPM_METRIC_FP32_UTIL);
  EXPECT_SAME_VALUE(kGpmFp16, NVML_GPM_METRIC_FP16_UTIL);
  EXPECT_SAME_VALUE(kGpmPcieOut, NVML_GPM_METRIC_PCIE_TX_PER_SEC);
  EXPECT_SAME_VALUE(kGpmPcieIn, NVML_GPM_METRIC_PCIE_RX_PER_SEC);
  EXPECT_SAME_VALUE(kThrottled, nvmlClocksEventReasonSwPowerCap | nvmlClocksThrottleReasonHwSlowdown |
                                    nvmlClocksEventReasonSwThermalSlowdown |
                                    nvmlClocksThrottleReasonHwThermalSlowdown |
                                    nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
}

}  // namespace flyball::nvml
#endif
