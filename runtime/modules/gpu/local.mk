MODULES += gpu
MODULE_READERS += gpu
module_contracts += runtime/modules/gpu/binding.h runtime/modules/gpu/plugin.h
libbase_la_SOURCES += runtime/modules/gpu/description.c
libjournal_la_SOURCES += runtime/modules/gpu/reader.c
libscope_profiler_la_SOURCES += \
	runtime/modules/gpu/calls.c runtime/modules/gpu/module.c runtime/modules/gpu/timers.c
libwriter_la_SOURCES += mpi/writer/summary/gpu.c

# It finds NVIDIA's libraries at run time, so the build needs none of them.
plugin_LTLIBRARIES += gpu.la
gpu_la_SOURCES = \
	runtime/modules/gpu/cuda/contexts.c runtime/modules/gpu/cuda/devices.c \
	runtime/modules/gpu/cuda/driver.c runtime/modules/gpu/cuda/nvtx.c \
	runtime/modules/gpu/cuda/plugin.c runtime/modules/gpu/cuda/timer.c
gpu_la_LDFLAGS = $(AS_PLUGIN)
gpu_la_LIBADD = libbase.la
