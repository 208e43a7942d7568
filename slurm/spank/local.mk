if HAVE_SLURM
# Slurm's functions stay undefined until one of its programs loads the plugin.
plugin_LTLIBRARIES += spank.la
spank_la_SOURCES = slurm/spank/plugin.c
spank_la_CPPFLAGS = $(AM_CPPFLAGS) $(SLURM_CFLAGS)
spank_la_LDFLAGS = -module -avoid-version -shared
spank_la_LIBADD = libbase.la

plugin_PROGRAMS += spank-task
spank_task_SOURCES = slurm/spank/task.c
spank_task_CPPFLAGS = $(AM_CPPFLAGS) -DSP_LIB_TO_BIN='"$(call relative,$(libdir),$(bindir))"'
spank_task_LDADD = libbase.la
endif
