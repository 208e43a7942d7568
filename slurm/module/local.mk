# A recipe: copies its first prerequisite, with the version and the installation's folders put in.
replacing = -e 's|@$(1)@|$(subst &,\&,$(subst |,\|,$(2)))|g'
fill_in = $(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) \
	$(call replacing,VERSION,$(VERSION)) \
	$(call replacing,prefix,$(prefix)) \
	$(call replacing,bindir,$(bindir)) \
	$(call replacing,modulefile_to_prefix,$(call relative,$(modulefiledir),$(prefix))) \
	$(call replacing,prefix_to_bin,$(call relative,$(prefix),$(bindir))) \
	$(call replacing,prefix_to_lib,$(call relative,$(prefix),$(libdir))) \
	$(call replacing,prefix_to_include,$(call relative,$(prefix),$(includedir))) \
	$(call replacing,prefix_to_man,$(call relative,$(prefix),$(mandir))) \
	$(call replacing,lib_to_include,$(call relative,$(libdir),$(includedir))) \
	$< >$@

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
