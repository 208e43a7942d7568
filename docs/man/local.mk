# Manual pages. Their options are what --help prints, and their functions what the header says.
# A tarball has the commands' pages, so only a build from git needs help2man to get them.

command_pages = man/scope-launch.1 man/scope-merge.1 $(python_commands:python/%=man/%.1)
man3_MANS = man/scope_profiler.3
CLEANFILES += $(man3_MANS)

if HAVE_HELP2MAN
dist_man1_MANS = $(command_pages)
CLEANFILES += $(command_pages)
# A recipe: the page of the given command, with the sections of its first prerequisite.
make_page = $(AM_V_GEN)$(MKDIR_P) man && SOURCE_DATE_EPOCH=$${SOURCE_DATE_EPOCH:-$$(date -r $< +%s)} \
	$(HELP2MAN) --no-info --source='$(PACKAGE_STRING)' --include=$< '$(1)' >$@.new && mv $@.new $@

man/scope-launch.1 man/scope-merge.1: man/%.1: $(srcdir)/docs/man/%.h2m %$(EXEEXT)
	$(call make_page,./$*)
$(python_commands:python/%=man/%.1): man/%.1: $(srcdir)/docs/man/%.h2m Makefile \
		$(srcdir)/docs/man/command_help.py $(python_modules:%=$(srcdir)/python/scope_profiler/%)
	$(call make_page,$(PYTHON) -B $(srcdir)/docs/man/command_help.py $* $(VERSION))
else
dist_man1_MANS = $(foreach page,$(command_pages),$(if $(wildcard $(srcdir)/$(page)),$(page)))
endif

man/scope_profiler.3: $(srcdir)/docs/man/header.awk $(srcdir)/runtime/scope_profiler.h Makefile
	$(AM_V_GEN)$(MKDIR_P) man && $(AWK) -f $< -v version='$(VERSION)' $(word 2,$^) >$@.new && mv $@.new $@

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
