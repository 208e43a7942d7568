"""What tests ask of the profiles that Slurm jobs leave in a folder."""

from pathlib import Path

from support.profile import Profile

TWO_BY_TWO = ["-N2", "-n4", "--ntasks-per-node=2"]


def profiles(folder="."):
    return {file.name: Profile(file).check() for file in sorted(Path(folder).glob("*.h5"))}


def calls(profile, region="solve"):
    """One count for each rank."""
    return [profile.region_calls(rank).get(region, 0) for rank in range(len(profile.ranks))]


def groups(profile):
    """The counter groups, but for the one that every profile has."""
    return {row["group"] for row in profile.tables["counter_names"]} - {"RESOURCES"}
