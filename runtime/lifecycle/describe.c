#include "runtime/lifecycle/describe.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/base/cpu_list.h"
#include "runtime/base/files.h"
#include "runtime/base/intern.h"
#include "runtime/base/process.h"
#include "runtime/base/secrets.h"
#include "runtime/record/clock.h"

#define NUMA_FOLDER "/sys/devices/system/node"

/* The CPUs that a job here could have: those online, or fewer in a container. */
static int node_cpu_count(void)
{
    /* A container sees its own control group as the root. */
    char text[SP_CPU_LIST_SIZE];
    if (sp_read_text("/sys/fs/cgroup/cpuset.cpus.effective", text, sizeof text) <= 0)
        sp_read_text("/sys/fs/cgroup/cpuset/cpuset.effective_cpus", text, sizeof text);
    long count = sp_cpu_list_count(text);
    return (int)(count > 0 ? count : sysconf(_SC_NPROCESSORS_ONLN));
}

/* How many NUMA nodes hold a CPU of a list such as "0-3,8"; -1 if that is not known. */
static int node_numa_span(const char *cpus)
{
    char nodes[256];
    sp_read_text(NUMA_FOLDER "/has_cpu", nodes, sizeof nodes);
    int count = 0;
    const char *list = nodes;
    for (struct sp_cpu_range range; sp_cpu_list_take(&list, &range);) {
        for (int node = range.first; node <= range.last; node++) {
            char path[PATH_MAX];
            char node_cpus[SP_CPU_LIST_SIZE];
            sp_path(path, NUMA_FOLDER "/node%d/cpulist", node);
            sp_read_text(path, node_cpus, sizeof node_cpus);
            count += sp_cpu_lists_overlap(cpus, node_cpus);
        }
    }
    return count > 0 ? count : -1;
}

enum { TEXT_SIZE = 16384 };

/* Besides OMP_NUM_THREADS, no other variable of the environment gets into a profile. */
static const char *const variables[][2] = {
    {"modules", "LOADEDMODULES"},           {"job_id", "SLURM_JOB_ID"},
    {"step_id", "SLURM_STEP_ID"},           {"job_name", "SLURM_JOB_NAME"},
    {"array_job_id", "SLURM_ARRAY_JOB_ID"}, {"array_task_id", "SLURM_ARRAY_TASK_ID"},
};

/* Writes the word so that a shell reads it back as it is. */
static void write_quoted(FILE *stream, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, stream);
        return;
    }
    fputc('\'', stream);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stream) : fputc(*word, stream);
    fputc('\'', stream);
}

static void describe_command(struct sp_recording *recording, char text[TEXT_SIZE])
{
    char *command = NULL;
    size_t size;
    FILE *stream = open_memstream(&command, &size);
    if (!stream)
        return;
    ssize_t length = sp_read_text("/proc/self/cmdline", text, TEXT_SIZE);
    /* A URL that is cut before its host would show a part of its password. */
    if (length == TEXT_SIZE - 1)
        while (length > 0 && text[length - 1] && text[length - 1] != ' ')
            text[--length] = '\0';
    const char *previous = "";
    int flag = 0;
    for (const char *word = text; word < text + length; word += strlen(word) + 1) {
        char *shown = sp_without_secrets(previous, word, &flag);
        if (word > text)
            fputc(' ', stream);
        write_quoted(stream, shown ? shown : "?");
        free(shown);
        previous = word;
    }
    if (fclose(stream) == 0)
        sp_recording_set_property(recording, "command", command);
    free(command);
}

/* Only the first CPU's entry is read: the whole file is slow to make on a large node. */
static void describe_cpu_model(struct sp_recording *recording, char text[TEXT_SIZE])
{
    sp_read_text("/proc/cpuinfo", text, 512);
    char *model = strstr(text, "model name");
    if (!model || !(model = strstr(model, ": ")))
        return;
    model[strcspn(model, "\n")] = '\0';
    sp_recording_set_property(recording, "cpu_model", model + 2);
}

static void describe_number(struct sp_recording *recording, const char *key, int64_t number)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, number);
    sp_recording_set_property(recording, key, text);
}

static void describe_variable(struct sp_recording *recording, const char *key, const char *name)
{
    const char *value = getenv(name);
    char *shown = value ? sp_without_secrets("", value, &(int){0}) : NULL;
    if (shown)
        sp_recording_set_property(recording, key, shown);
    free(shown);
}

/* Who ran what, and where. The writer finds the name that goes with the user's id. */
static void describe_identity(struct sp_recording *recording, const char *host,
                              char text[TEXT_SIZE])
{
    sp_recording_set_property(recording, "host", host);
    describe_number(recording, "user", getuid());
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        describe_variable(recording, variables[i][0], variables[i][1]);
    if (getcwd(text, TEXT_SIZE))
        sp_recording_set_property(recording, "working_directory", text);
    describe_command(recording, text);
}

/* Ranks of one node must still be known as such, so the host gets an alias. The boot id is random,
 * and keeps anyone from finding the host by trying names. No real host has a "#" in its name. */
static void describe_anonymously(struct sp_recording *recording, const char *host,
                                 char text[TEXT_SIZE])
{
    int length = snprintf(text, TEXT_SIZE, "%s ", host);
    sp_read_text("/proc/sys/kernel/random/boot_id", text + length, 64);
    snprintf(text, TEXT_SIZE, "node#%012" PRIx64, sp_hash(text, strlen(text)) >> 16);
    sp_recording_set_property(recording, "host", text);
    if (getenv("SLURM_ARRAY_JOB_ID"))
        sp_recording_set_property(recording, "is_array_task", "1");
}

void sp_describe_participant(struct sp_recording *recording, const struct sp_options *options)
{
    struct utsname system = {0};
    uname(&system);
    sp_recording_set_property(recording, "kernel", system.release);
    sp_recording_set_property(recording, "version", PACKAGE_VERSION);
    sp_recording_set_property(recording, "clock", sp_clock_name());
    describe_number(recording, "node_cpus", node_cpu_count());
    describe_variable(recording, "omp_num_threads", "OMP_NUM_THREADS");
    char *text = malloc(TEXT_SIZE);
    if (!text)
        return;
    if (options->metadata_detail == SP_METADATA_MINIMAL)
        describe_anonymously(recording, system.nodename, text);
    else
        describe_identity(recording, system.nodename, text);
    describe_cpu_model(recording, text);
    free(text);
}

void sp_describe_cpus(struct sp_recording *recording, const char *pinning)
{
    char cpus[SP_CPU_LIST_SIZE];
    sp_process_cpus(cpus);
    sp_recording_set_property(recording, "cpus", cpus);
    describe_number(recording, "numa_nodes", node_numa_span(cpus));
    if (*pinning)
        sp_recording_set_property(recording, "pinning", pinning);
}
