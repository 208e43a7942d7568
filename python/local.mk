# The interpreter is asked at make time, so `make install-python PYTHON=...` adds another one to
# an installation. Their extensions differ in name, and share the rest of the package.

python_modules := py.typed $(shell cd $(srcdir)/python/scope_profiler && find * -type f \
	\( -name '*.py' -o -name '*.pyi' -o -name '*.html' -o -name '*.css' -o -name '*.js' \))
command_modules = $(filter cli/%,$(python_modules))
python_extension_sources := $(shell cd $(srcdir) && echo python/extension/*.c)
python_extension_headers := $(shell cd $(srcdir) && echo python/extension/*.h)
EXTRA_DIST += python/scope-profiler.in $(python_extension_sources) $(python_extension_headers) \
	$(python_modules:%=python/scope_profiler/%)

.PHONY: install-python uninstall-python

if HAVE_PYTHON
ask_python = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.$(1))')
python_extension := python/_core$(call ask_python,get_config_var("EXT_SUFFIX"))
python_include = $(call ask_python,get_path("include"))
python_site = $(prefix)/lib/python$(call ask_python,get_python_version())/site-packages
python_package = $(plugindir)/python/scope_profiler

all-local: $(python_extension)
install-exec-local: install-python
uninstall-local: uninstall-python
CLEANFILES += python/_core.*.so

python_startupdir = $(plugindir)/python-startup
dist_python_startup_DATA = python/startup/sitecustomize.py

bin_SCRIPTS += python/scope-profiler
CLEANFILES += python/scope-profiler

python/scope-profiler: python/scope-profiler.in Makefile
	$(AM_V_at)$(MKDIR_P) python
	$(AM_V_GEN)sed -e 's|[@]PYTHON@|$(PYTHON)|' \
		-e 's|[@]BIN_TO_PACKAGES@|$(call relative,$(bindir),$(plugindir)/python)|' $< >$@

# Not by libtool, which would add an absolute run path and knows only one suffix.
$(python_extension): $(python_extension_sources) $(python_extension_headers) \
		runtime/bindings.h runtime/concurrency.h runtime/scope_profiler.h config.h \
		libbase.la libformula.la libjournal.la libscope_profiler.la
	$(AM_V_at)$(MKDIR_P) python
	$(AM_V_CCLD)$(CC) -I. $(AM_CPPFLAGS) -isystem '$(python_include)' -DNDEBUG $(CPPFLAGS) \
		$(AM_CFLAGS) -fPIC -fno-plt $(CFLAGS) -shared -o $@ \
		$(python_extension_sources:%=$(srcdir)/%) .libs/libjournal.a .libs/libformula.a \
		.libs/libbase.a -lm \
		-L.libs -lscope_profiler -DSP_PACKAGE_TO_BIN='"$(call relative,$(python_package),$(bindir))"' \
		-Wl,-rpath,'$$ORIGIN/$(call relative,$(python_package),$(libdir))' $(LDFLAGS) $(LIBS)

install-python: $(python_extension)
	for file in $(python_modules); do \
		$(MKDIR_P) "$(DESTDIR)$(python_package)/$$(dirname $$file)" && \
		$(INSTALL_DATA) -p "$(srcdir)/python/scope_profiler/$$file" \
			"$(DESTDIR)$(python_package)/$$file" || exit; \
	done
	$(INSTALL_PROGRAM) $(python_extension) "$(DESTDIR)$(python_package)"
	$(PYTHON) -m compileall -q -d "$(python_package)" "$(DESTDIR)$(python_package)"
	$(MKDIR_P) "$(DESTDIR)$(python_site)"
	@link="$(DESTDIR)$(python_site)/scope_profiler"; \
	if test -e "$$link" && test ! -L "$$link"; then \
		echo "warning: $$link is another package, so it stays;" \
			"put $(plugindir)/python on PYTHONPATH to use ours" >&2; \
	else \
		ln -sfn '$(call relative,$(python_site),$(python_package))' "$$link"; \
	fi

uninstall-python:
	for link in "$(DESTDIR)$(prefix)"/lib/python*/site-packages/scope_profiler; do \
		if test -L "$$link" && test "$$link" -ef "$(DESTDIR)$(python_package)"; then \
			rm "$$link" || exit; \
		fi; \
	done
	rm -rf "$(DESTDIR)$(python_package)"
endif
