ACLOCAL_AMFLAGS = -I m4

# An installation can be moved: its parts find each other by these relative paths.
relative = $(shell realpath -ms --relative-to='$(1)' '$(2)')
# Or libtool would put libdir first in their run paths, and a copy would load the original's library.
export LT_SYS_LIBRARY_PATH = $(libdir):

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
	$(call replacing,prefix_to_data,$(call relative,$(prefix),$(datadir))) \
	$< >$@

AM_CPPFLAGS = -include config.h -I$(srcdir)
AM_CFLAGS = -std=c11 -Wall -Wextra $(WERROR) -fvisibility=hidden

plugindir = $(libdir)/scope-profiler
AS_PLUGIN = -module -avoid-version -shared -Wl,--no-undefined -Wl,-z,nodelete
# Binding a function at its first call takes up to 12 KiB of the application's stack.
BIND_NOW = -Wl,-z,now

bin_PROGRAMS =
bin_SCRIPTS =
check_PROGRAMS =
check_LTLIBRARIES =
noinst_LTLIBRARIES =
plugin_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md autogen.sh setup.sh pyproject.toml .clang-format .clang-tidy docs examples \
	$(shell cd $(srcdir) && find runtime counters mpi slurm -name '*.h')

include runtime/local.mk
include runtime/placement/local.mk
include runtime/stacks/local.mk
include counters/local.mk
include runtime/observer/local.mk
include mpi/local.mk
include mpi/calls/local.mk
include mpi/writer/local.mk
include runtime/modules/local.mk
include runtime/modules/gpu/local.mk
include runtime/modules/sampling/local.mk
include runtime/modules/memory/local.mk
include slurm/local.mk
include slurm/completion/local.mk
include slurm/module/local.mk
include slurm/sbatch/local.mk
include slurm/spank/local.mk
include python/local.mk
include docs/man/local.mk
include tests/local.mk

# With PKG-INFO the tarball is also an sdist. tar cannot take a journal's verdict, which is a link.
dist-hook: $(python_metadata)
	find "$(distdir)" \( -name __pycache__ -o -type l \) -prune -exec rm -rf {} +
	cp $(python_metadata) "$(distdir)/PKG-INFO"
