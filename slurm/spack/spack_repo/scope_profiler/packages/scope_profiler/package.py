from pathlib import Path

from spack.package import depends_on, extends, requires, variant, version
from spack_repo.builtin.build_systems.autotools import AutotoolsPackage


class ScopeProfiler(AutotoolsPackage):
    """Profiler for HPC batch jobs: regions, MPI calls and hardware counters in one HDF5 file."""

    # The clone that holds this recipe.
    git = Path(__file__).resolve().parents[6].as_uri()

    version("main", branch="main")

    variant("mpi", default=True, description="Record MPI calls, and write with parallel HDF5")
    variant("python", default=True, description="The Python package and the command scope-profiler")
    variant("report", default=True, when="+python", description="Plots and HTML reports")
    variant("fortran", default=True, description="Compile the Fortran module")
    variant("papi", default=True, description="Count with PAPI")
    variant("stacks", default=True, when="target=x86_64:", description="Sample call stacks")
    variant("likwid", default=False, description="Count with LIKWID")
    variant("slurm", default=False, description="The plugin for srun --scope")

    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("cxx", type="build", when="+stacks")  # libstdc++ demangles the names
    depends_on("fortran", type="build", when="+fortran")
    depends_on("autoconf", type="build")
    depends_on("automake", type="build")
    depends_on("libtool", type="build")
    depends_on("m4", type="build")
    depends_on("pkgconfig", type="build")

    depends_on("hwloc@2:")
    depends_on("hdf5@1.10.2: +mpi", when="+mpi")
    depends_on("hdf5@1.10.2: ~mpi", when="~mpi")
    depends_on("mpi", when="+mpi")
    depends_on("papi", when="+papi")
    depends_on("likwid@5:", when="+likwid")
    depends_on("libunwind", when="+stacks")
    depends_on("elfutils@0.171:", when="+stacks")
    depends_on("slurm", type="build", when="+slurm")

    extends("python", when="+python")
    depends_on("python@3.10:", type=("build", "link", "run"), when="+python")
    depends_on("py-h5py@3.7:", type="run", when="+python")
    depends_on("py-numpy@1.24:", type="run", when="+python")
    depends_on("py-rich@13.3:", type="run", when="+python")
    depends_on("py-tomli", type="run", when="+python ^python@:3.10")
    depends_on("py-jinja2", type="run", when="+report")
    depends_on("py-matplotlib", type="run", when="+report")
    depends_on("py-plotly", type="run", when="+report")

    def configure_args(self):
        spec = self.spec
        arguments = [f"--with-hdf5={spec['hdf5'].prefix}"]
        for part in "mpi", "python", "fortran":
            arguments += self.with_or_without(part)
        for part in "papi", "likwid", "slurm":
            arguments += self.with_or_without(part, activation_value="prefix")
        arguments.append("--with-stacks" if spec.satisfies("+stacks") else "--without-stacks")
        if spec.satisfies("+mpi"):
            arguments.append(f"MPICC={spec['mpi'].mpicc}")
        if spec.satisfies("+python"):
            arguments.append(f"PYTHON={spec['python'].command.path}")
        return arguments
