# A module's own local.mk adds its name to MODULES, and to MODULE_READERS if it has a reader.
# Modules open in that order. module_contracts are those that a module shares with a plugin.
MODULES =
MODULE_READERS =
module_contracts =

libbase_la_SOURCES += runtime/modules/descriptions.c
libjournal_la_SOURCES += runtime/modules/readers.c
libscope_profiler_la_SOURCES += runtime/modules/operations.c runtime/modules/ticker.c

CLEANFILES += module_list.h
module_list.h: Makefile
	$(AM_V_GEN)printf '#define %s(X) %s\n' SP_MODULES '$(foreach name,$(MODULES),X($(name)))' \
		SP_MODULE_READERS '$(foreach name,$(MODULE_READERS),X($(name)))' >$@

# BUILT_SOURCES would not be made for a target such as install-python.
module_lists = runtime/modules/libbase_la-descriptions.lo runtime/modules/readers.lo \
	runtime/modules/operations.lo
$(module_lists): module_list.h
