#!/bin/bash
# Installs the Debian packages that are missing, then builds scope-profiler in build/ and installs
# it in build/prefix. With --tests it also gets what the tests and linters need.
set -euo pipefail
cd "$(dirname "$0")"

packages=(
    build-essential autoconf automake libtool pkg-config help2man
    libopenmpi-dev openmpi-bin libhdf5-openmpi-dev hdf5-tools libhwloc-dev likwid libpapi-dev
    libunwind-dev libdw-dev
    python3-dev python3-numpy python3-h5py python3-mpi4py python3-rich
    python3-jinja2 python3-matplotlib python3-plotly
)
test_packages=(
    gfortran libcmocka-dev python3-pandas python3-pytest python3-pytest-xdist python3-venv
    hwloc-nox lammps lammps-examples fonts-wqy-microhei strace valgrind bindfs btrfs-progs
    slurmctld slurmd slurm-client munge libpmix-dev iproute2 procps locales
    libhdf5-dev libslurm-dev lmod tcl cmake man-db bash-completion git
    mpich libmpich-dev libhdf5-mpich-dev netpipe-openmpi
    clang libclang-rt-dev llvm clang-format clang-tidy libomp-dev shellcheck
    libjemalloc2 libtcmalloc-minimal4
    chromium chromium-driver python3-selenium
    python3-ipykernel python3-nbclient
    python3-otf2 otf2-tools libdevel-nytprof-perl
)
pythons=(3.10 3.11 3.12 3.13)
old_pythons=(3.6 3.7 3.8 3.9) # on these a program runs, and its regions are not recorded
namesake_releases=(0.1.11 0.2.1 0.5.2 0.7.5) # the tests compare with these, and read their files
linters=(ruff==0.17.8 mypy==2.5.0)
# What two modes use, and what the benchmark compares with, each with all that importing it needs.
profilers=(line_profiler==5.1.0 tomli typing_extensions memray==1.21.0 rich viztracer objprint yappi)
schedulers=(greenlet==3.5.6 uvloop==0.23.0 trio==0.35.0 exceptiongroup==1.3.2)
workers=(joblib==1.6.0 dask==2026.11.0 distributed==2026.11.0 cloudpickle==3.1.3 dill==0.4.1 cython==3.3.2)
export_readers=(pyarrow==21.0.0 pycubexr==2.1.1 snakeviz==2.2.2 gprof2dot==2025.4.14)
# Only to check our declarations against; the build needs none of them.
nvidia_headers=(nvidia-cuda-runtime==13.0.88 nvidia-nvml-dev==13.0.87 nvidia-nvtx==13.0.85)
python=/usr/bin/python3 # the one that Debian's mpi4py is for
configure_flags=(--prefix="$PWD/build/prefix" PYTHON="$python")

case ${1-} in
    --tests)
        packages+=("${test_packages[@]}")
        configure_flags+=(--enable-werror --with-mpi --with-likwid --with-papi --with-slurm)
        configure_flags+=(--with-fortran --with-stacks)
        ;;
    '') ;;
    *)
        echo "usage: $0 [--tests]" >&2
        exit 2
        ;;
esac

mkdir -p build
: >build/setup.log

# Shows a step's output only if it fails.
step() {
    echo "== $1"
    shift
    "$@" >>build/setup.log 2>&1 || {
        tail -n 40 build/setup.log >&2
        echo "$0: that failed; all output is in build/setup.log" >&2
        exit 1
    }
}

missing=()
for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
        missing+=("$package")
done
apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
((EUID == 0)) || apt=(sudo "${apt[@]}")
if ((${#missing[@]})); then
    step "Updating the package lists" "${apt[@]}" update
    step "Installing ${missing[*]}" "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
fi

# It cannot be installed beside Lmod.
unpack_environment_modules() (
    ((${#missing[@]})) || "${apt[@]}" update || exit
    rm -rf build/environment-modules && mkdir build/environment-modules &&
        cd build/environment-modules && apt-get download environment-modules && dpkg -x ./*.deb .
)

# The tests run a second build, for the other family of MPI libraries.
build_for_mpich() {
    rm -rf build/mpich/prefix && mkdir -p build/mpich &&
        env -C build/mpich ../../configure --prefix="$PWD/build/mpich/prefix" MPICC=mpicc.mpich \
            --enable-werror --with-mpi --without-{likwid,papi,python,slurm,fortran} &&
        make -C build/mpich -j "$(nproc)" && make -C build/mpich install
}

# Installs PyPI packages in build/FOLDER, unless it is there.
from_pypi() {
    local folder=build/$1
    [[ -d $folder ]] || step "Getting $folder from PyPI" \
        build/venv/bin/pip install --target "$folder" "${@:2}"
}

# The same for one of the other Pythons. pip would compile them for the Python that runs it.
from_pypi_for() {
    local version=$1 folder=$2/$1
    [[ ! -d build/$folder ]] || return 0
    from_pypi "$folder" --python-version "$version" --only-binary :all: --no-compile "${@:3}"
    step "Compiling build/$folder" "build/pythons/$version/bin/python3" -m compileall -q "build/$folder"
}

# Debian has no micromamba. conda's own library, which is on PyPI, gets it from conda-forge.
get_micromamba() {
    from_pypi rattler py-rattler==0.28.0
    step "Getting micromamba" env PYTHONPATH=build/rattler "$python" -c '
import asyncio, rattler
host = rattler.VirtualPackage.detect()
packages = asyncio.run(rattler.solve(["conda-forge"], ["micromamba=2"], virtual_packages=host))
asyncio.run(rattler.install(packages, "build/micromamba", show_progress=False))'
}

# Makes a conda-forge environment in build/FOLDER, unless it has that program.
from_conda_forge() {
    local folder=build/$1 program=$2 PATH=$PATH:$PWD/build/micromamba/bin
    [[ ! -x $folder/bin/$program ]] || return 0
    command -v micromamba >/dev/null || get_micromamba
    step "Getting $folder from conda-forge" \
        micromamba create -y -p "$PWD/$folder" --override-channels -c conda-forge "${@:3}"
}

get_test_tools() {
    local own version release
    own=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')
    step "Making a virtual environment" "$python" -m venv --system-site-packages build/venv
    step "Installing the linters, the readers of exports and NVIDIA's headers" \
        build/venv/bin/pip install "${linters[@]}" "${export_readers[@]}" "${nvidia_headers[@]}"

    mkdir -p build/pythons
    [[ -e build/pythons/$own ]] || ln -s ../venv "build/pythons/$own"
    for version in "${pythons[@]}" "${old_pythons[@]}"; do
        from_conda_forge "pythons/$version" python3 "python=$version"
    done
    # One more HDF5 to link an application to, and a PyTorch without CUDA's gigabytes.
    from_conda_forge conda-hdf5 h5dump 'hdf5=*=nompi*'
    from_conda_forge torch python3 'pytorch=2.13=cpu_generic*' "python=$own" numpy

    for version in "${pythons[@]}"; do
        from_pypi_for "$version" profilers --no-deps "${profilers[@]}"
        from_pypi_for "$version" concurrency "${schedulers[@]}"
    done
    for release in "${namesake_releases[@]}"; do
        from_pypi "namesake/$release" --no-deps "scope-profiler==$release" tabulate==0.10.0
    done
    from_pypi workers "${workers[@]}"
    from_pypi mcp mcp==2.4.1
    from_pypi scalene --no-compile scalene==2.4.0 # for the benchmark
    [[ -d build/environment-modules/usr ]] ||
        step "Unpacking Environment Modules" unpack_environment_modules
}

# Fetching mostly waits, so it goes on beside the build.
if [[ ${1-} == --tests ]]; then
    get_test_tools &
    fetching=$!
fi

step "Generating the build system" ./autogen.sh
step "Configuring" env -C build ../configure "${configure_flags[@]}"
step "Building" make -C build -j "$(nproc)"
rm -rf build/prefix
step "Installing in build/prefix" make -C build install
[[ ${1-} != --tests ]] || step "Building the unit tests" make -C build -j "$(nproc)" check
[[ ${1-} != --tests ]] || step "Building for MPICH" build_for_mpich
[[ ${1-} != --tests ]] || wait "$fetching"
