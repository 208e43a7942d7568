"""The second build, which serves MPICH."""

from .harness import BUILD

MPICH = BUILD / "mpich/prefix"
# gcc takes MPICH's MPI_STATUSES_IGNORE for an array that is too small.
_FLAGS = ["-Wno-stringop-overflow", "-Wno-stringop-overread"]


def mpiexec(ranks):
    return ["mpiexec.mpich", "-launcher", "fork", "-genv", "UCX_TLS", "self,sm", "-n", ranks]


def build_instrumented(build, name, *extra):
    flags = [f"-I{MPICH}/include", f"-L{MPICH}/lib", f"-Wl,-rpath,{MPICH}/lib", "-lscope_profiler"]
    source = f"mpi/programs/{name}"
    return build(source, *flags, *_FLAGS, *extra, compiler="mpicc.mpich", instrumented=False)
