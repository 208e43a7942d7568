# Manual pages. Their options are what --help prints, and their functions what the header says.

man1_MANS = man/scope-launch.1 man/scope-merge.1
man3_MANS = man/scope_profiler.3
CLEANFILES += man/*.[13] man/*.help

man_sources = $(srcdir)/docs/man
man_tools = $(man_sources)/roff.awk $(man_sources)/help.awk $(man_sources)/header.awk Makefile
# A recipe: fills its first prerequisite in with the second, by way of the named converter.
make_page = $(AM_V_GEN)$(MKDIR_P) man && \
	$(AWK) -f $(man_sources)/roff.awk -f $(man_sources)/$(1).awk \
		-v version='$(VERSION)' -v page='$<' $(word 2,$^) >$@.new && mv $@.new $@

$(man1_MANS): man/%.1: $(man_sources)/%.1.in man/%.help $(man_tools)
	$(call make_page,help)
$(man3_MANS): $(man_sources)/scope_profiler.3.in $(srcdir)/runtime/scope_profiler.h $(man_tools)
	$(call make_page,header)

man/scope-launch.help man/scope-merge.help: man/%.help: %$(EXEEXT)
	$(AM_V_at)$(MKDIR_P) man && ./$< --help >$@.new && mv $@.new $@

if HAVE_PYTHON
man1_MANS += man/scope-profiler.1 man/scope-profiler-mcp.1
man/scope-profiler.help man/scope-profiler-mcp.help: man/%.help: $(man_sources)/command_help.py \
		$(python_modules:%=$(srcdir)/python/scope_profiler/%)
	$(AM_V_at)$(MKDIR_P) man && $(PYTHON) -B -X utf8 $< $(srcdir)/python $* >$@.new && mv $@.new $@
endif

# So that `man sp_begin` works.
man_functions = $(shell $(SED) -n 's/^SP_API [a-z0-9_ ]*[ *]\(sp_[a-z0-9_]*\).*/\1/p' \
	$(srcdir)/runtime/scope_profiler.h)
.PHONY: link-man-pages unlink-man-pages
install-data-local: link-man-pages
uninstall-hook: unlink-man-pages
link-man-pages:
	$(MKDIR_P) "$(DESTDIR)$(man3dir)"
	for name in $(man_functions); do \
		ln -sf scope_profiler.3 "$(DESTDIR)$(man3dir)/$$name.3" || exit; \
	done
unlink-man-pages:
	rm -f $(man_functions:%="$(DESTDIR)$(man3dir)/%.3")
