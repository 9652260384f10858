// The C API as Python capsules: those of Arrow's PyCapsule interface, and DLPack's. It is in C because a
// capsule's destructor can run where Python code cannot.
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <arrow/c/abi.h>
#include <arrow/c/dlpack_abi.h>

#include <memory>
#include <type_traits>
#include <vector>

#include "flyball/scan.h"

namespace {

using Batch = std::shared_ptr<ArrowDeviceArray>;

template <class T>
constexpr const char* kName = nullptr;
template <>
constexpr const char* kName<flyball_scan> = "flyball_scan";
template <>
constexpr const char* kName<Batch> = "flyball_batch";
template <>
constexpr const char* kName<ArrowSchema> = "arrow_schema";
template <>
constexpr const char* kName<ArrowDeviceArray> = "arrow_device_array";
template <>
constexpr const char* kName<ArrowArrayStream> = "arrow_array_stream";
template <>
constexpr const char* kName<ArrowDeviceArrayStream> = "arrow_device_array_stream";
template <>
constexpr const char* kName<DLManagedTensor> = "dltensor";
template <>
constexpr const char* kName<DLManagedTensorVersioned> = "dltensor_versioned";

template <class Call>
int without_gil(Call call) {
  PyThreadState* state = PyEval_SaveThread();
  const int code = call();
  PyEval_RestoreThread(state);
  return code;
}

template <class T>
void dispose(T* value) {
  if constexpr (std::is_same_v<T, flyball_scan>) {
    flyball_scan_close(value);
  } else if constexpr (requires { value->deleter; }) {
    value->deleter(value);
  } else {
    if constexpr (requires { value->release; }) {
      // A stream waits for its threads, which need the GIL for an extension type that Python defines.
      if (value->release != nullptr) without_gil([value] { return value->release(value), 0; });
    } else if constexpr (requires { value->array; }) {
      if (value->array.release != nullptr) value->array.release(&value->array);
    }
    delete value;
  }
}

/// A consumer of DLPack renames the capsule when it takes the tensor over.
template <class T>
PyObject* capsule_of(T* value) {
  PyObject* capsule = PyCapsule_New(value, kName<T>, [](PyObject* self) {
    if (PyCapsule_IsValid(self, kName<T>) != 0)
      dispose(static_cast<T*>(PyCapsule_GetPointer(self, kName<T>)));
  });
  if (capsule == nullptr) dispose(value);
  return capsule;
}

template <class T>
T* inside(PyObject* capsule) {
  return static_cast<T*>(PyCapsule_GetPointer(capsule, kName<T>));
}

PyObject* raise_error(int code, const char* message) {
  PyObject* errors = PyImport_ImportModule("flyball._errors");
  PyObject* type = errors != nullptr
                       ? PyObject_GetAttrString(errors, code == EINVAL ? "QueryError" : "ScanError")
                       : nullptr;
  if (type != nullptr) PyErr_Format(type, "%s", message);
  Py_XDECREF(type);
  Py_XDECREF(errors);
  return nullptr;
}

PyObject* open_scan(PyObject* /*module*/, PyObject* arguments) {
  flyball_scan_options options = FLYBALL_SCAN_OPTIONS_INIT;
  PyObject* paths = nullptr;
  long long limit = -1;
  if (PyArg_ParseTuple(arguments, "O!zzzLiiiiii", &PyTuple_Type, &paths, &options.where, &options.select,
                       &options.aggregates, &limit, &options.rank, &options.world, &options.engine,
                       &options.io, &options.threads, &options.gpu) == 0) {
    return nullptr;
  }
  options.limit = limit;
  std::vector<char*> files(PyTuple_Size(paths));
  for (Py_ssize_t i = 0; i < std::ssize(files); ++i) {
    if (PyBytes_AsStringAndSize(PyTuple_GetItem(paths, i), &files[i], nullptr) != 0) return nullptr;
  }
  flyball_scan* scan = nullptr;
  const int code =
      without_gil([&] { return flyball_scan_open(files.data(), files.size(), &options, &scan); });
  return code == 0 ? capsule_of(scan) : raise_error(code, flyball_scan_error());
}

template <class T, int (*kExport)(flyball_scan*, T*)>
PyObject* exported(PyObject* /*module*/, PyObject* capsule) {
  auto* scan = inside<flyball_scan>(capsule);
  if (scan == nullptr) return nullptr;
  auto out = std::make_unique<T>();
  if (const int code = without_gil([&] { return kExport(scan, out.get()); }); code != 0)
    return raise_error(code, flyball_scan_error());
  if constexpr (std::is_pointer_v<T>) {
    return PyUnicode_FromString(*out);
  } else {
    return capsule_of(out.release());
  }
}

/// (batch, rows), or None at the end.
template <class Stream>
PyObject* next_of(Stream* stream) {
  if (stream == nullptr) return nullptr;
  const Batch batch(new ArrowDeviceArray{.device_id = -1, .device_type = ARROW_DEVICE_CPU},
                    dispose<ArrowDeviceArray>);
  const int code = without_gil([&] {
    if constexpr (std::is_same_v<Stream, ArrowArrayStream>) {
      return stream->get_next(stream, &batch->array);
    } else {
      return stream->get_next(stream, batch.get());
    }
  });
  if (code != 0) return raise_error(code, stream->get_last_error(stream));
  if (batch->array.release == nullptr) return Py_NewRef(Py_None);
  return Py_BuildValue("NL", capsule_of(new Batch(batch)), static_cast<long long>(batch->array.length));
}

PyObject* next_batch(PyObject* /*module*/, PyObject* stream) {
  if (PyCapsule_IsValid(stream, kName<ArrowArrayStream>) != 0)
    return next_of(inside<ArrowArrayStream>(stream));
  return next_of(inside<ArrowDeviceArrayStream>(stream));
}

/// Another handle on the same buffers, which keeps the batch alive.
ArrowArray shared_view(const ArrowArray& array, const Batch& batch) {
  struct Parts {
    Batch batch;
    std::vector<ArrowArray> arrays;
    std::vector<ArrowArray*> pointers;
  };
  auto* parts = new Parts{batch};
  for (std::int64_t i = 0; i < array.n_children; ++i)
    parts->arrays.push_back(shared_view(*array.children[i], batch));
  if (array.dictionary != nullptr) parts->arrays.push_back(shared_view(*array.dictionary, batch));
  for (ArrowArray& part : parts->arrays) parts->pointers.push_back(&part);
  ArrowArray view = array;
  view.children = parts->pointers.data();
  view.dictionary = array.dictionary != nullptr ? parts->pointers.back() : nullptr;
  view.private_data = parts;
  view.release = [](ArrowArray* self) {
    const std::unique_ptr<Parts> owned(static_cast<Parts*>(self->private_data));
    for (ArrowArray& part : owned->arrays) {
      if (part.release != nullptr) part.release(&part);
    }
    self->release = nullptr;
  };
  return view;
}

PyObject* device_array(PyObject* /*module*/, PyObject* capsule) {
  const Batch* batch = inside<Batch>(capsule);
  if (batch == nullptr) return nullptr;
  auto* copy = new ArrowDeviceArray(**batch);
  copy->array = shared_view((*batch)->array, *batch);
  return capsule_of(copy);
}

template <class Managed>
PyObject* tensor_capsule(const Batch& batch, const DLTensor& tensor) {
  struct Owner {
    Managed managed;
    Batch batch;
    std::vector<std::int64_t> shape;
    std::vector<std::int64_t> strides;
  };
  auto* owner = new Owner{{.dl_tensor = tensor},
                          batch,
                          {tensor.shape, tensor.shape + tensor.ndim},
                          std::vector<std::int64_t>(tensor.ndim, 1)};
  for (int i = tensor.ndim - 1; i > 0; --i) owner->strides[i - 1] = owner->strides[i] * owner->shape[i];
  Managed& managed = owner->managed;
  if constexpr (std::is_same_v<Managed, DLManagedTensorVersioned>) managed.version = {1, 0};
  managed.dl_tensor.shape = owner->shape.data();
  managed.dl_tensor.strides = owner->strides.data();
  managed.manager_ctx = owner;
  managed.deleter = [](Managed* self) { delete static_cast<Owner*>(self->manager_ctx); };
  return capsule_of(&managed);
}

/// Takes the batch, a column, its DLPack type, the sizes of the fixed-size lists around its values, and
/// whether the consumer knows DLPack 1. Returns None if the column has nulls.
PyObject* to_dlpack(PyObject* /*module*/, PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* sizes = nullptr;
  int column = 0;
  int versioned = 0;
  DLDataType type{.lanes = 1};
  if (PyArg_ParseTuple(arguments, "OibbO!p", &capsule, &column, &type.code, &type.bits, &PyTuple_Type, &sizes,
                       &versioned) == 0)
    return nullptr;
  const Batch* batch = inside<Batch>(capsule);
  if (batch == nullptr) return nullptr;
  const ArrowArray* array = (*batch)->array.children[column];
  std::vector<std::int64_t> shape = {array->length};
  std::int64_t first = array->offset;
  for (Py_ssize_t i = 0; i < PyTuple_Size(sizes) && array->null_count == 0; ++i) {
    array = array->children[0];
    first = first * shape.emplace_back(PyLong_AsLongLong(PyTuple_GetItem(sizes, i))) + array->offset;
  }
  if (array->null_count != 0) return Py_NewRef(Py_None);
  const bool on_gpu = (*batch)->device_type == ARROW_DEVICE_CUDA;
  const DLTensor tensor{
      .data = static_cast<char*>(const_cast<void*>(array->buffers[1])) + first * (type.bits / 8),
      .device = {on_gpu ? kDLCUDA : kDLCPU, on_gpu ? static_cast<int>((*batch)->device_id) : 0},
      .ndim = static_cast<int>(shape.size()),
      .dtype = type,
      .shape = shape.data()};
  return versioned != 0 ? tensor_capsule<DLManagedTensorVersioned>(*batch, tensor)
                        : tensor_capsule<DLManagedTensor>(*batch, tensor);
}

PyMethodDef methods[] = {
    {"open_scan", open_scan, METH_VARARGS},
    {"schema", exported<ArrowSchema, flyball_scan_schema>, METH_O},
    {"stream", exported<ArrowArrayStream, flyball_scan_stream>, METH_O},
    {"device_stream", exported<ArrowDeviceArrayStream, flyball_scan_device_stream>, METH_O},
    {"explain", exported<const char*, flyball_scan_explain>, METH_O},
    {"stats", exported<const char*, flyball_scan_stats>, METH_O},
    {"warnings", exported<const char*, flyball_scan_warnings>, METH_O},
    {"next_batch", next_batch, METH_O},
    {"device_array", device_array, METH_O},
    {"to_dlpack", to_dlpack, METH_VARARGS},
    {}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "flyball._native", nullptr, 0, methods};

}  // namespace

// NOLINTNEXTLINE(clang-diagnostic-reserved-*)
PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&definition); }
