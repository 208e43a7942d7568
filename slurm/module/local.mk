modulefiledir = $(datadir)/modulefiles/scope-profiler
modulefile_DATA = filled/$(VERSION)
cmakedir = $(libdir)/cmake/scope-profiler
cmake_DATA = filled/scope-profiler-config.cmake filled/scope-profiler-config-version.cmake
EXTRA_DIST += slurm/module/modulefile.in $(cmake_DATA:filled/%=slurm/module/%.in)
CLEANFILES += $(modulefile_DATA) $(cmake_DATA)

$(modulefile_DATA): $(srcdir)/slurm/module/modulefile.in Makefile
	$(fill_in)
$(cmake_DATA): filled/%: $(srcdir)/slurm/module/%.in Makefile
	$(fill_in)
