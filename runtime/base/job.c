#include "runtime/base/job.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/intern.h"
#include "runtime/base/process.h"

/* Reads digits and moves past them. Returns -1 for none, or too many. */
static int read_number(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end;
    long number = strtol(*text, &end, 10);
    *text = end;
    return number <= INT_MAX ? (int)number : -1;
}

static int number_in(const char *variable)
{
    const char *text = getenv(variable);
    int number = text ? read_number(&text) : -1;
    return number >= 0 && !*text ? number : -1;
}

static const char *text_in(const char *variable, const char *fallback)
{
    const char *text = getenv(variable);
    return text && *text ? text : fallback;
}

int sp_job_tasks_on_node(const char *list, int node)
{
    while (node >= 0) {
        int tasks = read_number(&list);
        int nodes = 1;
        if (strncmp(list, "(x", 2) == 0) {
            list += 2;
            nodes = read_number(&list);
            if (*list++ != ')')
                return -1;
        }
        if (tasks < 0 || nodes < 1 || (*list && *list != ','))
            return -1;
        if (node < nodes)
            return tasks;
        if (!*list++)
            return -1;
        node -= nodes;
    }
    return -1;
}

static bool set_place(struct sp_job *job, int rank, int size, int local_rank, int local_size)
{
    if (rank < 0 || rank >= size)
        return false;
    bool local_known = local_rank >= 0 && local_rank < local_size;
    *job = (struct sp_job){rank, size, local_known ? local_rank : 0, local_known ? local_size : 1,
                           .has_launcher = true};
    return true;
}

static void set_key(struct sp_job *job, const char *launcher, const char *identity)
{
    snprintf(job->key, sizeof job->key, "%s-%016" PRIx64, launcher,
             sp_hash(identity, strlen(identity)));
}

static bool detect_open_mpi(struct sp_job *job)
{
    if (!set_place(job, number_in("OMPI_COMM_WORLD_RANK"), number_in("OMPI_COMM_WORLD_SIZE"),
                   number_in("OMPI_COMM_WORLD_LOCAL_RANK"),
                   number_in("OMPI_COMM_WORLD_LOCAL_SIZE")))
        return false;
    /* The namespace has few bits in Open MPI 4; the transport key is random. */
    char identity[512];
    snprintf(identity, sizeof identity, "%s %s", text_in("PMIX_NAMESPACE", ""),
             text_in("OMPI_MCA_orte_precondition_transports", ""));
    set_key(job, "mpirun", identity);
    return true;
}

/* Hydra puts no job identity in the environment. Its proxy, at the other end of PMI_FD, has
 * mpiexec's host and port on its command line, and those are the same on every node. */
static void identify_hydra(char *identity, size_t size)
{
    struct ucred proxy = {.pid = getppid()};
    getsockopt(number_in("PMI_FD"), SOL_SOCKET, SO_PEERCRED, &proxy, &(socklen_t){sizeof proxy});
    char arguments[2048];
    ssize_t length = sp_process_read(proxy.pid, "cmdline", arguments, sizeof arguments);
    const char *address = "";
    for (ssize_t at = 0; at < length; at += (ssize_t)strlen(arguments + at) + 1)
        if (strcmp(arguments + at, "--control-port") == 0 && at + 15 < length)
            address = arguments + at + 15;
    snprintf(identity, size, "%.200s %s %s", address, text_in("I_MPI_HYDRA_UUID", ""),
             text_in("SLURM_JOB_ID", ""));
}

static bool detect_hydra(struct sp_job *job)
{
    int local_rank = number_in("MPI_LOCALRANKID");
    if (local_rank < 0 || !set_place(job, number_in("PMI_RANK"), number_in("PMI_SIZE"), local_rank,
                                     number_in("MPI_LOCALNRANKS")))
        return false;
    char identity[512];
    identify_hydra(identity, sizeof identity);
    set_key(job, "mpiexec", identity);
    return true;
}

/* In `srun --pty bash` the task leads the terminal's session, and gives each command a process
 * group. The step's other tasks do not run what is typed there. */
static bool is_typed_at_a_shell(void)
{
    pid_t task = number_in("SLURM_TASK_PID");
    return getenv("SLURM_PTY_PORT") && getsid(0) == task && getpgrp() != task;
}

/* A batch shell has SLURM_PROCID but no step, and the step numbers past INT_MAX are not srun's. */
static bool detect_slurm(struct sp_job *job)
{
    int step = number_in("SLURM_STEP_ID");
    int local_size =
        sp_job_tasks_on_node(text_in("SLURM_STEP_TASKS_PER_NODE", ""), number_in("SLURM_NODEID"));
    if (step < 0 || !set_place(job, number_in("SLURM_PROCID"), number_in("SLURM_STEP_NUM_TASKS"),
                               number_in("SLURM_LOCALID"), local_size))
        return false;
    if (is_typed_at_a_shell())
        set_place(job, 0, 1, 0, 1);
    /* Job numbers come again after a requeue, and on another cluster. srun's port would not do:
     * each part of a heterogeneous step has its own. Nor would SLURM_LAUNCH_NODE_IPADDR, which is
     * srun's address as each node sees it. */
    char identity[512];
    char step_name[40];
    snprintf(identity, sizeof identity, "%s %s", text_in("SLURM_RESTART_COUNT", ""),
             text_in("SLURM_CLUSTER_NAME", ""));
    snprintf(step_name, sizeof step_name, "srun-%d-%d", number_in("SLURM_JOB_ID"), step);
    set_key(job, step_name, identity);
    return true;
}

/* Slurm comes last: under mpirun in a batch job, every rank has Slurm's variables too. */
static enum sp_starter detect_starter(struct sp_job *job)
{
    if (detect_open_mpi(job))
        return SP_STARTER_OPEN_MPI;
    if (detect_hydra(job))
        return SP_STARTER_HYDRA;
    return detect_slurm(job) ? SP_STARTER_SLURM : SP_STARTER_NONE;
}

enum sp_starter sp_job_starter(void)
{
    return detect_starter(&(struct sp_job){0});
}

void sp_job_detect(struct sp_job *job)
{
    bool is_alone = strcmp(text_in("SCOPE_PROFILER_MPI", "1"), "0") == 0;
    if (!is_alone && detect_starter(job) != SP_STARTER_NONE)
        return;
    struct sp_process self = sp_process_self();
    *job = (struct sp_job){.size = 1, .local_size = 1};
    snprintf(job->key, sizeof job->key, "process-%016" PRIx64, sp_hash(&self, sizeof self));
}

/* What is put in a file name. */
static const char *placeholder(char letter)
{
    switch (letter) {
    case '%':
        return "%";
    case 'j':
        return text_in("SLURM_JOB_ID", "0");
    case 'x':
        return text_in("SLURM_JOB_NAME", "job");
    case 's':
        /* Under mpirun only the ranks on other nodes are in a step, and all must agree. */
        return sp_job_starter() == SP_STARTER_SLURM ? text_in("SLURM_STEP_ID", "0") : "batch";
    default:
        return NULL;
    }
}

int sp_job_expand_output(const char *pattern, char path[PATH_MAX], struct sp_error *error)
{
    if (!*pattern)
        pattern = getenv("SLURM_JOB_ID") ? "profile-%j.%s.h5" : "profiling_data.h5";
    char expanded[PATH_MAX];
    size_t length = 0;
    for (const char *c = pattern; *c && length < PATH_MAX; c++) {
        const char *value = *c == '%' ? placeholder(c[1]) : NULL;
        if (!value) {
            expanded[length++] = *c;
            continue;
        }
        for (c++; *value && length < PATH_MAX; value++)
            expanded[length++] = (char)(*value == '/' ? '_' : *value);
    }
    if (length == PATH_MAX)
        return sp_fail(error, "the output path is too long");
    expanded[length] = '\0';
    if (sp_path_absolute(path, expanded) < 0)
        return sp_fail(error, "cannot use the output %s: %m", expanded);
    return 0;
}
