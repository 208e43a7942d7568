# The interpreter is asked at make time, so `make install-python PYTHON=...` adds another one to
# an installation. Their extensions differ in name, and share the rest of the package.

python_modules := $(shell cd $(srcdir)/python/scope_profiler && \
	find * -name __pycache__ -prune -o -type f ! -name '.*' ! -name '*~' -print)
python_extension_sources := $(shell cd $(srcdir) && echo python/extension/*.c)
python_extension_headers := $(shell cd $(srcdir) && echo python/extension/*.h)
EXTRA_DIST += python/packaging $(python_extension_sources) $(python_extension_headers) \
	$(python_modules:%=python/scope_profiler/%)

python_entry_points = $(srcdir)/python/packaging/entry_points.txt
python_metadata = filled/METADATA
CLEANFILES += $(python_metadata)
$(python_metadata): $(srcdir)/python/packaging/METADATA.in Makefile
	$(fill_in)

.PHONY: install-python uninstall-python

if HAVE_PYTHON
ask_python = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.$(1))')
python_extension := python/_core$(call ask_python,get_config_var("EXT_SUFFIX"))
python_include = $(call ask_python,get_path("include"))
python_site = $(prefix)/lib/python$(call ask_python,get_python_version())/site-packages
python_packages = $(plugindir)/python
python_package = $(python_packages)/scope_profiler
python_info = $(python_packages)/scope_profiler-$(VERSION).dist-info

all-local: $(python_extension) $(python_metadata)
install-exec-local: install-python
uninstall-local: uninstall-python
CLEANFILES += python/_core.*.so

python_startupdir = $(plugindir)/python-startup
dist_python_startup_DATA = python/startup/sitecustomize.py

# The commands are the console scripts among the entry points: NAME=MODULE:FUNCTION.
python_scripts := $(shell $(SED) -n '/^\[console_scripts/,/^\[/{s/ //g;/=/p;}' $(python_entry_points))
python_commands = $(foreach script,$(python_scripts),python/$(firstword $(subst =, ,$(script))))
python_target = $(subst :, ,$(patsubst $(@F)=%,%,$(filter $(@F)=%,$(python_scripts))))
bin_SCRIPTS += $(python_commands)
CLEANFILES += $(python_commands)

$(python_commands): $(srcdir)/python/packaging/command.in $(python_entry_points) Makefile
	$(AM_V_at)$(MKDIR_P) python
	$(AM_V_GEN)$(SED) $(call replacing,PYTHON,$(PYTHON)) \
		$(call replacing,MODULE,$(word 1,$(python_target))) \
		$(call replacing,FUNCTION,$(word 2,$(python_target))) \
		$(call replacing,BIN_TO_PACKAGES,$(call relative,$(bindir),$(python_packages))) $< >$@

# Not by libtool, which would add an absolute run path and knows only one suffix.
$(python_extension): $(python_extension_sources) $(python_extension_headers) \
		config.h libinternal.la libbase.la libformula.la libjournal.la libscope_profiler.la
	@$(PYTHON) $(srcdir)/python/packaging/check_python.py
	$(AM_V_at)$(MKDIR_P) python
	$(AM_V_CCLD)$(CC) -I. $(AM_CPPFLAGS) -isystem '$(python_include)' -DNDEBUG $(CPPFLAGS) \
		$(AM_CFLAGS) -fPIC -fno-plt $(CFLAGS) -shared -o $@ \
		$(python_extension_sources:%=$(srcdir)/%) .libs/libjournal.a .libs/libformula.a \
		.libs/libinternal.a .libs/libbase.a -lm \
		-L.libs -lscope_profiler -DSP_PACKAGE_TO_BIN='"$(call relative,$(python_package),$(bindir))"' \
		-Wl,-rpath,'$$ORIGIN/$(call relative,$(python_package),$(libdir))' $(LDFLAGS) $(LIBS)

python_folders = $(sort $(dir $(python_modules)))
python_files_in = $(foreach name,$(python_modules),\
	$(if $(filter $(1),$(dir $(name))),"$(srcdir)/python/scope_profiler/$(name)"))

# It also removes the modules that only an earlier release had.
install-python: $(python_extension) $(python_metadata)
	$(MKDIR_P) $(python_folders:%="$(DESTDIR)$(python_package)/%")
	$(foreach folder,$(python_folders),$(INSTALL_DATA) -p $(call python_files_in,$(folder)) \
		"$(DESTDIR)$(python_package)/$(folder)" &&) true
	find "$(DESTDIR)$(python_package)" -type f ! -name '*.so' ! -name '*.pyc' -printf '%P\n' | \
		while read -r file; do \
			test -e "$(srcdir)/python/scope_profiler/$$file" || \
				rm "$(DESTDIR)$(python_package)/$$file" || exit; \
		done
	$(INSTALL_PROGRAM) $(python_extension) "$(DESTDIR)$(python_package)"
	$(PYTHON) -m compileall -q -d "$(python_package)" "$(DESTDIR)$(python_package)"
	rm -rf "$(DESTDIR)$(python_packages)"/scope_profiler-*.dist-info
	$(MKDIR_P) "$(DESTDIR)$(python_info)" "$(DESTDIR)$(python_site)"
	$(INSTALL_DATA) $(python_metadata) $(python_entry_points) "$(DESTDIR)$(python_info)"
	@cd "$(DESTDIR)$(python_site)" && if test -e scope_profiler && test ! -L scope_profiler; then \
		echo "warning: $$PWD/scope_profiler is another package, so it stays;" \
			"put $(python_packages) on PYTHONPATH to use ours" >&2; \
	else \
		find . -maxdepth 1 -type l -name 'scope_profiler-*.dist-info' -delete && \
		ln -sfn '$(call relative,$(python_site),$(python_package))' scope_profiler && \
		ln -s '$(call relative,$(python_site),$(python_info))' .; \
	fi

uninstall-python:
	for link in "$(DESTDIR)$(prefix)"/lib/python*/site-packages/scope_profiler*; do \
		if test -L "$$link" && test "$$link" -ef "$(DESTDIR)$(python_packages)/$${link##*/}"; then \
			rm "$$link" || exit; \
		fi; \
	done
	rm -rf "$(DESTDIR)$(python_package)" "$(DESTDIR)$(python_info)"
endif
