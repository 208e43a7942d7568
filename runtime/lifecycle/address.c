#include "runtime/lifecycle/address.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/base/process.h"
#include "runtime/run/node_folder.h"

/* The numbers come first, then the job's key, then the name and value of each option that is set.
 * Each of these words ends with a tab. */
#define WORD_ENDS "\t\n"

enum field {
    SYSTEM,
    BORN,
    PID,
    RANK,
    SIZE,
    LOCAL_SIZE,
    EXCLUSIVE,
    BACKEND,
    SEQUENCE,
    CREATED,
    NODE_PLACE,
    OUTPUT_HASH,
    HAS_DEFAULT_SIZE,
    FIELD_COUNT
};

static void write_options(FILE *text, const struct sp_options *options)
{
    struct sp_options defaults;
    sp_options_init(&defaults);
    for (const struct sp_option *option = sp_option_table; option->name; option++) {
        char value[PATH_MAX];
        char default_value[PATH_MAX];
        sp_options_get(options, option, value);
        sp_options_get(&defaults, option, default_value);
        if (strcmp(value, default_value) != 0 && !strpbrk(value, WORD_ENDS))
            fprintf(text, "%s\t%s\t", option->name, value);
    }
}

char *sp_address_create(const struct sp_participant *participant, int sequence)
{
    const struct sp_run_folder *folder = &participant->folder;
    struct sp_process self = sp_process_self();
    const uint64_t fields[FIELD_COUNT] = {
        [SYSTEM] = self.system,
        [BORN] = self.born,
        [PID] = (uint64_t)self.pid,
        [RANK] = (uint64_t)participant->job.rank,
        [SIZE] = (uint64_t)participant->job.size,
        [LOCAL_SIZE] = (uint64_t)participant->job.local_size,
        [EXCLUSIVE] = participant->exclusive_cpus,
        [BACKEND] = participant->backend,
        [SEQUENCE] = (uint64_t)sequence,
        [CREATED] = (uint64_t)folder->created_ns,
        [NODE_PLACE] = (uint64_t)folder->node_place,
        [OUTPUT_HASH] = folder->output_hash,
        [HAS_DEFAULT_SIZE] = folder->has_default_size,
    };
    char *address = NULL;
    size_t size;
    FILE *text = open_memstream(&address, &size);
    if (!text)
        return NULL;
    for (int i = 0; i < FIELD_COUNT; i++)
        fprintf(text, "%" PRIu64 "\t", fields[i]);
    fprintf(text, "%s\t", folder->job_key);
    write_options(text, &folder->options);
    fclose(text);
    return address;
}

/* Returns false, with an empty word, at the end of the address. */
static bool take(const char **text, char *word, size_t size)
{
    size_t length = strcspn(*text, WORD_ENDS);
    bool is_whole = (*text)[length] == '\t';
    snprintf(word, size, "%.*s", is_whole ? (int)length : 0, *text);
    *text += length + is_whole;
    return is_whole;
}

bool sp_address_read(const char *address, struct sp_participant *participant)
{
    struct sp_run_folder *folder = &participant->folder;
    uint64_t fields[FIELD_COUNT];
    char word[SP_VARIABLE_SIZE];
    for (int i = 0; i < FIELD_COUNT; i++)
        fields[i] = take(&address, word, sizeof word) ? strtoull(word, NULL, 10) : 0;
    participant->job = (struct sp_job){.rank = (int)fields[RANK],
                                       .size = (int)fields[SIZE],
                                       .local_size = (int)fields[LOCAL_SIZE]};
    participant->exclusive_cpus = fields[EXCLUSIVE];
    participant->backend = (enum sp_backend)fields[BACKEND];
    folder->kind = SP_RUN_SESSION;
    folder->sequence = (int)fields[SEQUENCE];
    folder->rank_count = participant->job.size;
    folder->created_ns = (int64_t)fields[CREATED];
    folder->node_place = fields[NODE_PLACE] <= SP_NODE_PLACES ? (int)fields[NODE_PLACE] : 0;
    folder->output_hash = fields[OUTPUT_HASH];
    folder->has_default_size = fields[HAS_DEFAULT_SIZE];
    take(&address, folder->job_key, sizeof folder->job_key);
    memcpy(participant->job.key, folder->job_key, sizeof participant->job.key);

    char value[PATH_MAX];
    struct sp_error ignored;
    sp_options_init(&folder->options);
    while (take(&address, word, sizeof word) && take(&address, value, sizeof value))
        sp_options_set(&folder->options, word, value, &ignored);
    struct sp_process opener = {fields[SYSTEM], fields[BORN], (int64_t)fields[PID]};
    return folder->options.output[0] == '/' && sp_process_liveness(&opener) == SP_ALIVE &&
           sp_run_folder_locate(folder) == 0 && sp_participant_is_present(participant);
}
