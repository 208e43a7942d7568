MODULES += toy
libbase_la_SOURCES += runtime/modules/toy/description.c
libscope_profiler_la_SOURCES += runtime/modules/toy/module.c
