#include "runtime/life/describe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/process.h"
#include "runtime/life/node.h"
#include "runtime/record/clock.h"

enum { TEXT_SIZE = 16384 };

/* No other variable of the environment gets into a profile. */
static const char *const variables[][2] = {
    {"user", "USER"},
    {"modules", "LOADEDMODULES"},
    {"omp_num_threads", "OMP_NUM_THREADS"},
    {"job_id", "SLURM_JOB_ID"},
    {"step_id", "SLURM_STEP_ID"},
    {"job_name", "SLURM_JOB_NAME"},
    {"array_job_id", "SLURM_ARRAY_JOB_ID"},
    {"array_task_id", "SLURM_ARRAY_TASK_ID"},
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
    for (const char *word = text; word < text + length; word += strlen(word) + 1) {
        if (word > text)
            fputc(' ', stream);
        write_quoted(stream, word);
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

static void describe_number(struct sp_recording *recording, const char *key, int number)
{
    char text[16];
    snprintf(text, sizeof text, "%d", number);
    sp_recording_set_property(recording, key, text);
}

void sp_describe_process(struct sp_recording *recording)
{
    struct utsname system;
    if (uname(&system) == 0) {
        sp_recording_set_property(recording, "host", system.nodename);
        sp_recording_set_property(recording, "kernel", system.release);
    }
    sp_recording_set_property(recording, "version", PACKAGE_VERSION);
    sp_recording_set_property(recording, "clock", sp_clock_name());
    describe_number(recording, "node_cpus", sp_node_cpu_count());
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *value = getenv(variables[i][1]);
        if (value)
            sp_recording_set_property(recording, variables[i][0], value);
    }
    char *text = malloc(TEXT_SIZE);
    if (!text)
        return;
    if (getcwd(text, TEXT_SIZE))
        sp_recording_set_property(recording, "working_directory", text);
    describe_command(recording, text);
    describe_cpu_model(recording, text);
    free(text);
}

void sp_describe_cpus(struct sp_recording *recording, const char *pinning)
{
    char cpus[SP_CPU_LIST_SIZE];
    sp_process_cpus(cpus);
    sp_recording_set_property(recording, "cpus", cpus);
    describe_number(recording, "numa_nodes", sp_node_numa_span(cpus));
    if (*pinning)
        sp_recording_set_property(recording, "pinning", pinning);
}
