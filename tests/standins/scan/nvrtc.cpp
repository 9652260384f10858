// A stand-in NVRTC. It compiles the scan's kernels for this host, as a library that the stand-in driver can
// load.
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace {

struct Program {
  std::string source;
  std::string output;
};

std::string contents(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

}  // namespace

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0, 0; }

int nvrtcCreateProgram(Program** program, const char* source, const char*, int, const char* const*,
                       const char* const*) {
  return *program = new Program{source}, 0;
}

int nvrtcDestroyProgram(Program** program) { return delete *program, 0; }

int nvrtcCompileProgram(Program* program, int, const char* const*) {
  std::string folder = std::filesystem::temp_directory_path() / "standin-nvrtc-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return 1;
  std::ofstream(folder + "/kernels.cpp") << program->source;
  const std::string command = fmt::format(
      "LD_PRELOAD= '{0}' -std=c++17 -shared -fPIC -nostdlib++ -ffp-contract=off -fsanitize=alignment "
      "-fsanitize-undefined-trap-on-error "
      "-include '{1}' '{2}/kernels.cpp' -o '{2}/out' 2> '{2}/log'",
      STANDIN_COMPILER, STANDIN_BUILTINS, folder);
  const bool compiled = std::system(command.c_str()) == 0;  // NOLINT(bugprone-command-processor)
  const std::string output = contents(folder + (compiled ? "/out" : "/log"));
  // A cubin says how long it is, and so does this.
  program->output = compiled ? fmt::format("{}\n{}", output.size(), output) : output + '\0';
  std::filesystem::remove_all(folder);
  return compiled ? 0 : 6;
}

int nvrtcGetCUBINSize(Program* program, std::size_t* size) { return *size = program->output.size(), 0; }
int nvrtcGetCUBIN(Program* program, char* out) { return program->output.copy(out, std::string::npos), 0; }
int nvrtcGetProgramLogSize(Program* program, std::size_t* size) { return nvrtcGetCUBINSize(program, size); }
int nvrtcGetProgramLog(Program* program, char* out) { return nvrtcGetCUBIN(program, out); }
}
