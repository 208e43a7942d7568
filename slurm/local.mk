bin_PROGRAMS += scope-launch
scope_launch_SOURCES = \
	slurm/launch/announce.c slurm/launch/arguments.c slurm/launch/environment.c \
	slurm/launch/execute.c slurm/launch/main.c slurm/launch/output.c slurm/launch/rescue.c
scope_launch_LDADD = libbase.la

plugin_PROGRAMS += user-name
user_name_SOURCES = slurm/user_name.c

EXTRA_DIST += slurm/spack
