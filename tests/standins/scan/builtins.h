// CUDA's built-ins for kernels that run on the host. The threads of a block are fibres, which take turns.
// NOLINTBEGIN(clang-diagnostic-reserved-*)
#pragma once

#define __CUDACC_RTC__
#define __global__
#define __noinline__ inline
#define __shared__ static
#define __launch_bounds__(threads)

// No header is included, as under NVRTC.
extern "C" {
double sqrt(double), cbrt(double), exp(double), log(double), log2(double), log10(double), sin(double),
    cos(double);
double tan(double), asin(double), acos(double), atan(double), sinh(double), cosh(double), tanh(double),
    asinh(double);
double acosh(double), atanh(double), fabs(double), floor(double), ceil(double), trunc(double), rint(double);
double round(double), fmod(double, double), atan2(double, double), pow(double, double);
void* memcpy(void*, const void*, unsigned long);

struct Index {
  unsigned x;
  unsigned y;
};

// NOLINTBEGIN(misc-definitions-in-headers): the driver sets these in each module.
Index threadIdx;
Index blockIdx;
void (*__syncthreads)();
// NOLINTEND(misc-definitions-in-headers)
}

inline unsigned __ballot_sync(unsigned /*lanes*/, bool vote) {
  static bool votes[2][1024];
  static unsigned char rounds[1024];
  bool* mine = votes[rounds[threadIdx.x]++ % 2];
  mine[threadIdx.x] = vote;
  __syncthreads();
  unsigned word = 0;
  for (unsigned lane = 0; lane < 32; ++lane) word |= (mine[threadIdx.x / 32 * 32 + lane] ? 1U : 0U) << lane;
  return word;
}

inline int __syncthreads_or(int vote) {
  static bool any[3];
  static unsigned rounds[1024];
  const unsigned round = rounds[threadIdx.x]++;
  any[round % 3] = any[round % 3] || vote != 0;
  any[(round + 1) % 3] = false;
  __syncthreads();
  return any[round % 3] ? 1 : 0;
}

inline int __popc(unsigned word) { return __builtin_popcount(word); }
inline void atomicOr(unsigned* word, unsigned bits) { *word |= bits; }
inline unsigned atomicAdd(unsigned* word, unsigned more) { return (*word += more) - more; }
inline void atomicXor(unsigned* word, unsigned bits) { *word ^= bits; }
inline void atomicMax(unsigned long long* word, unsigned long long value) {
  *word = value > *word ? value : *word;
}
// NOLINTEND(clang-diagnostic-reserved-*)
