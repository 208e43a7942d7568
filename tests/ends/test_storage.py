"""What happens to the disk under a running job harms neither the job nor the statistics."""

import random
import resource
import shutil
import signal
from pathlib import Path

import pytest

from support.harness import mpirun, run, started, wait_until
from support.play import assert_every_call_is_an_event, merged, open_regions, statuses
from support.profile import ROOT
from support.writing import OUTPUT, as_rank, files, load

MANY = 1_000_000
# New paths and threads, for which the mapped journal must grow.
GROW = ["square:100", "threads:8:calls:10:late"]
GROWN = {ROOT: 1, "a": MANY, "late": 80} | {f"r{index}": 101 for index in range(100)}


def on_small_disk(size, *command, **options):
    """The folder "small" is a disk of this size for the command; "copy" gets what is left on it."""
    Path("small").mkdir()
    script = 'mount -t tmpfs -o size="$0" tmpfs small && "$@"; s=$?; cp -r small/. copy; exit $s'
    return run("unshare", "-m", "sh", "-c", script, size, *command, **options)


def assert_exact_with_dropped_events(profile, calls):
    for rank, info in enumerate(profile.ranks):
        assert profile.region_calls(rank) == calls
        assert info["status"] == "finished"
        assert info["dropped_events"] > 0
    dropped = sum(info["dropped_events"] for info in profile.ranks)
    assert len(profile.events) + dropped == sum(profile.calls().values())


def test_full_windows_are_appended_in_whole_pieces_with_little_waste(play):
    """Each thread that ends leaves a short chunk, which puts the file out of step."""
    short_and_full = ["threads:1:calls:10:late", "calls:9000:a"] * 40
    run("scope-launch", play, *short_and_full, f"calls:{MANY}:a", "kill:9", status=-9)
    size = next(Path().glob("*.journal/*/rank-0/*.events")).stat().st_size
    assert size % 65536 == 0 and size < 1.08 * 8 * (MANY + 40 * 9000)
    profile = merged()
    assert profile.region_calls() == {"a": MANY + 40 * 9000, "late": 400}
    assert_every_call_is_an_event(profile)


@pytest.mark.root
def test_the_journals_disk_fills_up(play_mpi):
    program = [play_mpi, "mpi:init", "mpi:barrier", f"calls:{MANY}:a", *GROW, "mpi:finalize"]
    on_small_disk("2M", *mpirun(2), "scope-launch", "--journal-dir", "small", *program)
    profile = load()
    assert_exact_with_dropped_events(profile, GROWN | {"MPI_Barrier": 1})
    assert "No space left" in profile.notes()
    assert len(profile.events) > 0
    assert files("copy") == []


@pytest.mark.root
def test_a_copy_on_write_disk_fills_up_while_the_program_blocks_signals(play):
    """There a store to a reserved page needs new space, and no SIGBUS handler would run."""
    Path("disk").mkdir()
    run("truncate", "--size=120M", "image")
    run("mkfs.btrfs", "image")
    fill = "sh:for _ in 1 2; do sync -f disk; cat /dev/zero >>disk/fill; done 2>/dev/null; true"
    steps = [
        "block_signals",
        *["calls:100:a", fill] * 3,
        "calls:100:a",
        "sh:rm disk/fill; sync -f disk",
    ]
    script = f'mount -o loop image disk && "$@" && cp disk/{OUTPUT} .'
    launch = ["scope-launch", "-o", f"disk/{OUTPUT}", play, *steps]
    run("unshare", "-m", "sh", "-c", script, "sh", *launch)
    assert load().region_calls() == {ROOT: 1, "a": 400}


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.root
def test_the_outputs_own_disk_fills_up(play_mpi, ranks):
    program = [play_mpi, "mpi:init", "mpi:barrier", f"calls:{MANY}:a", "mpi:finalize", "exit:3"]
    launch = ["scope-launch", "-o", f"small/{OUTPUT}"]
    on_small_disk("4M", *(mpirun(ranks) if ranks > 1 else []), *launch, *program, status=3)
    calls = {ROOT: 1, "MPI_Barrier": 1, "a": MANY}
    assert_exact_with_dropped_events(load(f"copy/{OUTPUT}"), calls)


@pytest.mark.root
def test_the_application_fills_the_disk_for_good(play):
    fill = "sh:cat /dev/zero >small/filler 2>/dev/null || true"
    program = [play, "calls:5:a", fill, "calls:50000:a", "exit:3"]
    result = on_small_disk("1M", "scope-launch", "-o", f"small/{OUTPUT}", *program, status=3)
    assert "scope-merge" in result.stderr
    assert_exact_with_dropped_events(merged(f"copy/{OUTPUT}"), {ROOT: 1, "a": 50_005})


@pytest.mark.parametrize("limit", [100_000, 2_000_000])
def test_a_file_size_limit(play, limit):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    run("scope-launch", play, f"calls:{MANY}:a", "exit:3", preexec_fn=set_limit, status=3)
    assert_exact_with_dropped_events(load(), {ROOT: 1, "a": MANY})
    assert "File too large" in load().notes()


@pytest.fixture
def unmappable(build):
    shim = build("ends/programs/no_shared_mappings.c", "-shared", "-fPIC", instrumented=False)
    return f"LD_PRELOAD={shim}"


def test_a_file_system_without_shared_mappings(play_mpi, unmappable):
    program = [play_mpi, "mpi:init", f"calls:{MANY}:a", *GROW, "mpi:finalize"]
    run(*mpirun(2, "-x", unmappable), "scope-launch", *program)
    profile = load()
    assert [profile.region_calls(rank) for rank in range(2)] == [GROWN] * 2
    assert "cannot be mapped" in profile.notes()
    assert_every_call_is_an_event(profile)
    assert files() == [OUTPUT]


def test_a_file_system_that_caches_mappings_apart_from_reads(build, play_mpi):
    shim = build("ends/programs/detached_mappings.c", "-shared", "-fPIC", instrumented=False)
    program = [play_mpi, "mpi:init", f"calls:{MANY}:a", *GROW, "mpi:finalize"]
    run(*mpirun(2, "-x", f"LD_PRELOAD={shim}"), "scope-launch", "--journal-dir", ".", *program)
    profile = load()
    assert [profile.region_calls(rank) for rank in range(2)] == [GROWN] * 2
    assert (profile.attrs["writer"], profile.notes()) == ("collective", "")
    assert files() == [OUTPUT]


def test_without_shared_mappings_a_kill_keeps_what_was_saved(play, unmappable):
    script = ["calls:20000:a", "sleep:1100", "calls:1:b", "kill:9"]
    run("env", unmappable, "scope-launch", play, *script, status=-signal.SIGKILL)
    profile = merged()
    assert profile.region_calls()["a"] == 20_000
    assert "a kill loses" in profile.notes()


def test_a_journal_that_is_truncated_under_the_job_raises_no_sigbus(play):
    truncate = f"sh:truncate -s 0 {OUTPUT}.journal/*/*/*.journal"
    script = ["+a", "calls:5:b", truncate, "calls:50000:b", *GROW, "-a", "exit:3"]
    run("scope-launch", play, *script, status=3)
    assert "damaged" in load().notes()


@pytest.mark.parametrize("uses_mpi", [True, False])
def test_the_output_folder_is_removed(play_mpi, uses_mpi):
    remove = ["touch:at", "@0:await:at1", "@0:sh:rm -r out", "@0:touch:gone", "await:gone0"]
    script = ["calls:400000:a", *remove, "calls:600000:a", *GROW]
    script = ["mpi:init", *script, "mpi:finalize"] if uses_mpi else script
    run(*mpirun(2), "scope-launch", "-o", f"out/{OUTPUT}", play_mpi, *script)
    profile = load(f"out/{OUTPUT}")
    assert [profile.region_calls(rank) for rank in range(2)] == [GROWN] * 2
    assert_every_call_is_an_event(profile)
    assert files("out") == [OUTPUT]


def test_chdir(play):
    Path("elsewhere").mkdir()
    script = ["sp:init own", "chdir:elsewhere", f"calls:{MANY}:a", *GROW, "sp:finalize"]
    run("scope-launch", "--journal-dir", "local", play, *script)
    assert load().region_calls() == GROWN == load("own.h5").region_calls() | {ROOT: 1}
    assert files("elsewhere") == files("local") == []


def test_two_jobs_with_one_output_name_when_one_dies(play_mpi):
    def job(name, *ending):
        script = ["mpi:init", f"calls:7:{name}", "mpi:barrier", f"touch:{name}", *ending]
        return [*mpirun(2), "scope-launch", play_mpi, *script]

    with started(*job("dies", "await:lives0", "kill:9")) as first:
        wait_until(Path("dies0").exists)
        run(*job("lives", "mpi:finalize"))
        first.wait(30)
    side = run("scope-merge", "--print-file", OUTPUT).stdout.strip()
    assert load().region_calls() == {ROOT: 2, "lives": 14, "MPI_Barrier": 2}
    assert load(side).region_calls() == {"dies": 14, "MPI_Barrier": 2}


def test_array_tasks_with_one_output_name(cluster, play):
    script = "calls:1$SLURM_ARRAY_TASK_ID:a sh:touch\\ at$SLURM_ARRAY_TASK_ID await:at1 await:at2"
    wrap = f"srun scope-launch -o {OUTPUT} {play} {script}"
    cluster.sbatch("--array=1-2", "-n2", "--wrap", wrap, status=None)
    assert sorted(load(file).region_calls()["a"] for file in Path().glob("*.h5")) == [22, 24]


def test_array_tasks_with_one_output_name_that_run_in_turn(cluster, play):
    wrap = f"srun scope-launch -o {OUTPUT} {play} calls:$SLURM_ARRAY_TASK_ID:a"
    cluster.sbatch("--array=1-3%1", "--wrap", wrap, status=None)
    assert sorted(load(file).region_calls()["a"] for file in Path().glob("*.h5")) == [1, 2, 3]


def test_a_requeued_job_keeps_its_first_profile(play):
    step = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": 0, "SLURM_STEP_NUM_TASKS": 1}
    for attempt in (1, 2):
        run("scope-launch", play, f"calls:{attempt}:a", env=step | {"SLURM_RESTART_COUNT": attempt})
    assert [load(file).region_calls()["a"] for file in files()] == [1, 2]


def leave_dead_ranks(play, count=3):
    for rank in range(count):
        script = ["calls:30000:a", "threads:1:calls:9:b", "+stuck", "kill:9"]
        run("scope-launch", play, *script, env=as_rank(rank, count), status=-signal.SIGKILL)
    (folder,) = Path(f"{OUTPUT}.journal").iterdir()
    return folder


def assert_good_ranks_are_whole(profile):
    for rank in (0, 2):
        assert profile.region_calls(rank) == {"a": 30_000, "b": 9}
        assert open_regions(profile, rank) == {ROOT, "stuck"}
        assert profile.ranks[rank]["dropped_events"] == 0


@pytest.mark.parametrize(
    ("suffix", "size"),
    [("journal", 0), ("journal", 100), ("journal", 66_000), ("events", 0), ("events", 100_000)],
)
def test_a_truncated_journal_among_good_ones(play, suffix, size):
    (victim,) = leave_dead_ranks(play).glob(f"rank-1/*.{suffix}")
    victim.write_bytes(victim.read_bytes()[:size])
    profile = merged()
    assert_good_ranks_are_whole(profile)
    assert [row["rank"] for row in profile.tables["notes"]] == [1]
    assert "damaged" in profile.notes()
    assert victim.exists()
    if suffix == "events":
        assert profile.region_calls(1) == {"a": 30_000, "b": 9}
        assert statuses(profile)[1] == "unfinished"
        assert profile.ranks[1]["dropped_events"] > 0


@pytest.mark.parametrize("size", [0, 64])
def test_a_damaged_manifest_costs_no_rank(play, size):
    manifest = leave_dead_ranks(play) / "manifest"
    manifest.write_bytes(manifest.read_bytes()[:size])
    assert f"{manifest} is damaged" in run("scope-merge", OUTPUT).stderr
    assert_good_ranks_are_whole(load())
    assert manifest.exists()


def test_randomly_damaged_journals_among_good_ones(play):
    folder = leave_dead_ranks(play)
    shutil.copytree(folder / "rank-1", "sound")
    generator = random.Random(1)
    for _ in range(40):
        for sound in Path("sound").glob("*-*"):
            content = bytearray(sound.read_bytes())
            words = [at for at in range(0, len(content), 4) if any(content[at : at + 4])]
            # Most of a journal is events; its structure is at both ends.
            for at in generator.sample(words[:200] + words[-200:], 3):
                content[at : at + 4] = generator.choice([generator.randbytes(4), bytes(4)])
            (folder / "rank-1" / sound.name).write_bytes(content)
        run("scope-merge", "--keep", OUTPUT)
        assert_good_ranks_are_whole(load())
        Path(OUTPUT).unlink()
