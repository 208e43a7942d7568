MODULES += sampling
libbase_la_SOURCES += runtime/modules/sampling/description.c
libscope_profiler_la_SOURCES += \
	runtime/modules/sampling/altstack.c runtime/modules/sampling/altstack.h \
	runtime/modules/sampling/cpu_clock.c runtime/modules/sampling/cpu_clock.h \
	runtime/modules/sampling/interruption.c runtime/modules/sampling/interruption.h \
	runtime/modules/sampling/redirect.c runtime/modules/sampling/redirect.h \
	runtime/modules/sampling/sampler.c runtime/modules/sampling/sampler.h \
	runtime/modules/sampling/signal.c runtime/modules/sampling/signal.h \
	runtime/modules/sampling/sleepers.c runtime/modules/sampling/sleepers.h \
	runtime/modules/sampling/timers.c runtime/modules/sampling/timers.h
