# The interpreter is asked at make time, so `make install-python PYTHON=...` adds another one to
# an installation. Their extensions differ in name, and share the rest of the package.

python_modules = \
	__init__.py _core.pyi _decorator.py _errors.py _manager.py _regions.py _results.py \
	_run.py _settings.py _sources.py py.typed
python_modules += _json_output.py _light.py _live.py _metadata.py _mpi.py _options.py _script.py _selection.py \
	_session.py _shadowing.py _source_text.py testing.py
python_modules += _modes.py
python_modules += _concurrency.py _lanes.py
python_modules += _calls.py _counters.py _files.py _overview.py
python_modules += $(patsubst $(srcdir)/python/scope_profiler/%,%,\
	$(wildcard $(addprefix $(srcdir)/python/scope_profiler/_reader/,*.py foreign/*.py)))
python_modules += __main__.py _journals.py _merging.py _terminal.py $(command_modules)
command_modules = $(patsubst $(srcdir)/python/scope_profiler/%,%,\
	$(wildcard $(srcdir)/python/scope_profiler/cli/*.py))
python_modules += $(patsubst $(srcdir)/python/scope_profiler/%,%,\
	$(wildcard $(srcdir)/python/scope_profiler/analysis/*.py))
python_extension_sources = \
	python/extension/annotations.c \
	python/extension/formula.c \
	python/extension/function.c \
	python/extension/journals.c \
	python/extension/module.c \
	python/extension/observers.c \
	python/extension/recorder.c \
	python/extension/region.c \
	python/extension/steering.c \
	python/extension/steps.c \
	python/extension/task_hooks.c \
	python/extension/tasks.c \
	python/extension/text.c
python_extension_headers = python/extension/core.h
python_extension_headers += python/extension/tasks.h
python_modules += _lines.py _memory.py _optional.py _trace_names.py _tracing.py
python_extension_sources += python/extension/lines.c python/extension/tracing.c \
	python/extension/tracing_hook.c python/extension/tracing_monitor.c
python_extension_headers += python/extension/tracing.h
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
