#!/bin/bash
# Installs the Debian packages that are missing, then builds scope-profiler in build/ and installs
# it in build/prefix. With --tests it also gets what the tests and linters need.
set -euo pipefail
cd "$(dirname "$0")"

packages=(
    build-essential autoconf automake libtool pkg-config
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

get_test_tools() {
    # One more HDF5 to link an application to, and a PyTorch without CUDA's gigabytes.
    if command -v micromamba >/dev/null; then
        [[ -d build/conda-hdf5/lib ]] || step "Getting conda-forge's HDF5" \
            micromamba create -y -p "$PWD/build/conda-hdf5" -c conda-forge 'hdf5=*=nompi*'
        [[ -x build/torch/bin/python ]] || step "Getting conda-forge's PyTorch" \
            micromamba create -y -p "$PWD/build/torch" -c conda-forge 'pytorch=2.13=cpu_generic*' \
            "python=$("$python" -c 'import sysconfig; print(sysconfig.get_python_version())')" numpy
    fi
    [[ -d build/environment-modules/usr ]] ||
        step "Unpacking Environment Modules" unpack_environment_modules
    step "Making a virtual environment" "$python" -m venv --system-site-packages build/venv
    for version in 3.10 3.11 3.12 3.13; do
        [[ -d build/profilers/$version ]] ||
            step "Installing other profilers for Python $version" build/venv/bin/pip install \
                --python-version "$version" --only-binary :all: --no-deps --no-compile \
                --target "build/profilers/$version" "${profilers[@]}"
    done
    for release in "${namesake_releases[@]}"; do
        [[ -d build/namesake/$release ]] ||
            step "Getting release $release of the pure-Python scope-profiler" build/venv/bin/pip \
                install --no-deps --target "build/namesake/$release" "scope-profiler==$release" \
                tabulate==0.10.0
    done
    [[ -d build/workers/distributed ]] ||
        step "Installing ${workers[*]}" build/venv/bin/pip install --target build/workers "${workers[@]}"
    [[ -d build/mcp/mcp ]] ||
        step "Getting the MCP SDK" build/venv/bin/pip install --target build/mcp mcp==2.4.1
    [[ -d build/scalene/scalene ]] ||
        step "Getting Scalene for the benchmark" \
            build/venv/bin/pip install --no-compile --target build/scalene scalene==2.4.0
    step "Installing ${linters[*]}" build/venv/bin/pip install "${linters[@]}"
    step "Installing ${export_readers[*]}" build/venv/bin/pip install "${export_readers[@]}"
    step "Installing ${nvidia_headers[*]}" build/venv/bin/pip install "${nvidia_headers[@]}"
    for version in 3.10 3.11 3.12 3.13; do
        [[ -d build/concurrency/$version/trio ]] ||
            step "Installing greenlet, uvloop and Trio for Python $version" build/venv/bin/pip install \
                --python-version "$version" --only-binary :all: \
                --target "build/concurrency/$version" "${schedulers[@]}"
    done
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
