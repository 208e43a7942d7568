# Beside the commands, since `source` searches PATH. It is not executable.
jobdir = $(bindir)
dist_job_DATA = slurm/sbatch/scope-job.sh

# They are installed with the path of the commands, for jobs that get no environment.
sbatch_names = array hybrid mpi python scaling sweep
sbatchdir = $(pkgdatadir)/sbatch
sbatch_DATA = $(sbatch_names:%=filled/%.sbatch)
EXTRA_DIST += $(sbatch_names:%=slurm/sbatch/%.sbatch)
CLEANFILES += $(sbatch_DATA)

$(sbatch_DATA): filled/%: $(srcdir)/slurm/sbatch/% Makefile
	$(fill_in)

# `scope-profiler sbatch` finds them by this link.
.PHONY: link-templates unlink-templates
install-data-local: link-templates
uninstall-hook: unlink-templates
link-templates:
	$(MKDIR_P) "$(DESTDIR)$(plugindir)"
	ln -sfn '$(call relative,$(plugindir),$(sbatchdir))' "$(DESTDIR)$(plugindir)/sbatch"
unlink-templates:
	rm -f "$(DESTDIR)$(plugindir)/sbatch"
