#include "runtime/placement/sharing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/ascii.h"
#include "runtime/base/files.h"
#include "runtime/placement/affinity.h"
#include "runtime/placement/siblings.h"

enum { START_PATIENCE_MS = 500, PIN_PATIENCE_MS = 3000 };

static const char *local_rank_variable(enum sp_starter starter)
{
    if (starter == SP_STARTER_OPEN_MPI)
        return "OMPI_COMM_WORLD_LOCAL_RANK";
    return starter == SP_STARTER_HYDRA ? "MPI_LOCALRANKID" : "SLURM_LOCALID";
}

static const char *text_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? text : "";
}

static bool starter_has_bound(enum sp_starter starter)
{
    if (starter == SP_STARTER_SLURM)
        return *text_in("SLURM_CPU_BIND_LIST");
    return *text_in(starter == SP_STARTER_OPEN_MPI ? "OMPI_MCA_orte_bound_at_launch"
                                                   : "I_MPI_PIN_INFO");
}

/* A policy may have qualifiers, as in "none:if-supported". */
static bool is_none(const char *policy)
{
    return sp_starts_alike(policy, "none", 4);
}

/* mpirun passes on its flags and variables, which override this file, but not the file. */
static bool has_none_in_users_file(void)
{
    static const char name[] = "hwloc_base_binding_policy";
    char path[PATH_MAX];
    sp_path(path, "%s/.openmpi/mca-params.conf", text_in("HOME"));
    FILE *file = getenv("OMPI_MCA_hwloc_base_binding_policy") ? NULL : fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    for (char line[256]; fgets(line, sizeof line, file);) {
        const char *start = line + strspn(line, " \t");
        if (strncmp(start, name, strlen(name)) == 0)
            found = is_none(start + strlen(name) + strspn(start + strlen(name), " \t=\""));
    }
    fclose(file);
    return found;
}

static bool has_flag_for_none(pid_t mpirun)
{
    char path[PATH_MAX];
    sp_path(path, "/proc/%d/cmdline", (int)mpirun);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char *word = NULL;
    size_t capacity = 0;
    bool found = false;
    for (bool is_policy = false; !found && getdelim(&word, &capacity, '\0', file) > 0;) {
        const char *flag = *word == '-' ? word + strspn(word, "-") : "";
        found = (is_policy && is_none(word)) || sp_is_alike(flag, "bind-to=none");
        is_policy = strcmp(flag, "bind-to") == 0 || strcmp(flag, "binding") == 0;
    }
    free(word);
    fclose(file);
    return found;
}

static bool is_intel_pinning_off(void)
{
    const char *value = text_in("I_MPI_PIN");
    return sp_is_alike(value, "0") || sp_is_alike(value, "off") || sp_is_alike(value, "no") ||
           sp_is_alike(value, "disable");
}

/* Hydra and Open MPI 5 tell their ranks nothing of the flag. It shows only on the node where
 * mpirun itself runs: Open MPI's is the daemon there, and Hydra's is the daemon's parent. */
bool sp_sharing_is_declined(void)
{
    enum sp_starter starter = sp_job_starter();
    const char *variable = local_rank_variable(starter);
    if (starter == SP_STARTER_OPEN_MPI)
        return is_none(text_in("OMPI_MCA_hwloc_base_binding_policy")) || has_none_in_users_file() ||
               is_none(text_in("PRTE_MCA_hwloc_default_binding_policy")) ||
               (getenv("PRTE_LAUNCHED") && has_flag_for_none(sp_siblings_daemon(variable)));
    if (starter == SP_STARTER_HYDRA)
        return is_none(text_in("HYDRA_BINDING")) || is_intel_pinning_off() ||
               has_flag_for_none(sp_siblings_parent(sp_siblings_daemon(variable)));
    /* mpirun's ranks inherit this variable from the step of its daemons. */
    return starter == SP_STARTER_SLURM && is_none(text_in("SLURM_CPU_BIND_TYPE"));
}

/* As opposed to mpirun's default. srun's variables look the same either way. */
static bool user_chose_binding(enum sp_starter starter)
{
    const char *policy = text_in("OMPI_MCA_hwloc_base_binding_policy");
    return starter == SP_STARTER_OPEN_MPI && *policy && !is_none(policy);
}

/* Slurm's masks are longer than any integer. */
bool sp_sharing_read_mask(const char **text, hwloc_bitmap_t cpus)
{
    const char *digits = *text + (strncmp(*text, "0x", 2) == 0 ? 2 : 0);
    size_t length = strspn(digits, "0123456789abcdefABCDEF");
    hwloc_bitmap_zero(cpus);
    for (size_t i = 0; i < length; i++) {
        long digit = strtol((char[]){digits[length - 1 - i], '\0'}, NULL, 16);
        for (unsigned bit = 0; bit < 4; bit++)
            if (digit >> bit & 1)
                hwloc_bitmap_set(cpus, 4 * (unsigned)i + bit);
    }
    *text = digits + length + (digits[length] == ',');
    return length > 0 && (digits[length] == ',' || !digits[length]);
}

/* srun lists the masks of the node's tasks, and goes round the list if it is short. Returns false
 * if there is no list, or if this rank has been bound anew since. */
static bool read_slurm_masks(const struct sp_job *job, hwloc_const_bitmap_t cpus,
                             struct sp_sibling *siblings)
{
    const char *list = text_in("SLURM_CPU_BIND_LIST");
    const char *next = list;
    hwloc_bitmap_t mask = hwloc_bitmap_alloc();
    bool is_valid = mask && strncmp(text_in("SLURM_CPU_BIND_TYPE"), "mask_cpu", 8) == 0;
    for (int rank = 0; is_valid && rank < job->local_size; rank++) {
        next = *next ? next : list;
        is_valid = sp_sharing_read_mask(&next, mask);
        bool is_same = hwloc_bitmap_isequal(mask, cpus);
        siblings[rank].cpu_count = hwloc_bitmap_weight(mask);
        siblings[rank].relation = is_same                               ? SP_INSIDE
                                  : hwloc_bitmap_intersects(mask, cpus) ? SP_CROSSING
                                                                        : SP_APART;
        is_valid &= is_same || rank != job->local_rank;
    }
    hwloc_bitmap_free(mask);
    if (!is_valid)
        memset(siblings, 0, (size_t)job->local_size * sizeof *siblings);
    return is_valid;
}

/* Whether nothing has narrowed this rank's CPUs, so that there is no need to look at others. */
static bool has_all_cpus(enum sp_starter starter, pid_t daemon, hwloc_const_bitmap_t cpus)
{
    if (hwloc_bitmap_weight(cpus) >= sysconf(_SC_NPROCESSORS_ONLN))
        return true;
    hwloc_bitmap_t all = hwloc_bitmap_alloc();
    bool has_all = all && daemon > 0 && !starter_has_bound(starter) &&
                   sp_affinity_get(daemon, all) == 0 && hwloc_bitmap_isequal(all, cpus);
    hwloc_bitmap_free(all);
    return has_all;
}

/* `unseen` is what to take a rank for that was not seen. */
static struct sp_sharing summarize(const struct sp_job *job, const struct sp_sibling *siblings,
                                   enum sp_relation unseen)
{
    struct sp_sharing sharing = {.is_known = true, .rank_count = 1, .fewest_before = INT_MAX};
    for (int rank = 0; rank < job->local_size; rank++) {
        const struct sp_sibling *sibling = &siblings[rank];
        enum sp_relation relation = sibling->relation == SP_UNSEEN ? unseen : sibling->relation;
        if (rank == job->local_rank)
            continue;
        if (relation == SP_INSIDE) {
            sharing.rank += rank < job->local_rank;
            sharing.rank_count++;
            continue;
        }
        sharing.is_binding = true;
        sharing.is_known &= relation == SP_APART;
        if (rank < job->local_rank && sibling->cpu_count < sharing.fewest_before)
            sharing.fewest_before = sibling->cpu_count;
    }
    return sharing;
}

static bool any_is(enum sp_relation relation, const struct sp_job *job,
                   const struct sp_sibling *siblings)
{
    for (int rank = 0; rank < job->local_size; rank++)
        if (rank != job->local_rank && siblings[rank].relation == relation)
            return true;
    return false;
}

static struct sp_sibling_search describe_search(enum sp_starter starter, const struct sp_job *job,
                                                hwloc_const_bitmap_t cpus)
{
    const char *variable = local_rank_variable(starter);
    return (struct sp_sibling_search){job, variable, sp_siblings_daemon(variable), cpus,
                                      .patience_ms = START_PATIENCE_MS};
}

static struct sp_sharing find_among(const struct sp_job *job, hwloc_const_bitmap_t cpus,
                                    struct sp_sibling *siblings)
{
    enum sp_starter starter = sp_job_starter();
    if (starter == SP_STARTER_SLURM && read_slurm_masks(job, cpus, siblings))
        return summarize(job, siblings, SP_UNSEEN);
    struct sp_sibling_search search = describe_search(starter, job, cpus);
    bool is_common = has_all_cpus(starter, search.daemon, cpus);
    if (!is_common) {
        sp_siblings_observe(&search, siblings);
        /* With no sign of a binding, what narrows the CPUs is the job's cpuset. */
        is_common =
            search.daemon > 0 && !starter_has_bound(starter) && !any_is(SP_APART, job, siblings);
    }
    struct sp_sharing sharing = summarize(job, siblings, is_common ? SP_INSIDE : SP_UNSEEN);
    sharing.is_binding |= user_chose_binding(starter);
    return sharing;
}

struct sp_sharing sp_sharing_find(const struct sp_job *job, hwloc_const_bitmap_t cpus)
{
    struct sp_sharing sharing = {.rank_count = 1, .fewest_before = INT_MAX};
    sharing.is_known = job->local_size == 1;
    struct sp_sibling *siblings =
        sharing.is_known ? NULL : calloc((size_t)job->local_size, sizeof *siblings);
    if (siblings)
        sharing = find_among(job, cpus, siblings);
    free(siblings);
    return sharing;
}

bool sp_sharing_persists(const struct sp_job *job, hwloc_const_bitmap_t cpus)
{
    if (job->local_size == 1)
        return false;
    struct sp_sibling *siblings = calloc((size_t)job->local_size, sizeof *siblings);
    if (!siblings)
        return true;
    struct sp_sibling_search search = describe_search(sp_job_starter(), job, cpus);
    search.until_apart = true;
    search.patience_ms = PIN_PATIENCE_MS;
    sp_siblings_observe(&search, siblings);
    bool persists = any_is(SP_INSIDE, job, siblings) || any_is(SP_CROSSING, job, siblings);
    free(siblings);
    return persists;
}
