MODULES += sampling
libbase_la_SOURCES += runtime/modules/sampling/description.c
libscope_profiler_la_SOURCES += \
	runtime/modules/sampling/altstack.c runtime/modules/sampling/cpu_clock.c \
	runtime/modules/sampling/interruption.c runtime/modules/sampling/redirect.c \
	runtime/modules/sampling/sampler.c runtime/modules/sampling/signal.c \
	runtime/modules/sampling/sleepers.c runtime/modules/sampling/timers.c
