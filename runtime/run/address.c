#include "runtime/run/address.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/run/node_folder.h"

/* These numbers come first, each with a colon, and then the job's key. A session's address goes on
 * with a tab, and the name and value of each option that is set, each with a tab. */
enum field {
    SYSTEM,
    BORN,
    PID,
    RANK,
    SIZE,
    LOCAL_RANK,
    LOCAL_SIZE,
    HAS_LAUNCHER,
    EXCLUSIVE,
    BACKEND,
    SEQUENCE,
    CREATED,
    NODE_PLACE,
    OUTPUT_HASH,
    BUDGET,
    FIELD_COUNT
};

#define WORD_ENDS "\t\n"

_Static_assert(SP_ADDRESS_SIZE > FIELD_COUNT * 21 + sizeof((struct sp_job *)0)->key, "room");

void sp_address_format(char text[SP_ADDRESS_SIZE], const struct sp_opener *opener,
                       const struct sp_run_folder *folder)
{
    const uint64_t fields[FIELD_COUNT] = {
        [SYSTEM] = opener->process.system,
        [BORN] = opener->process.born,
        [PID] = (uint64_t)opener->process.pid,
        [RANK] = (uint64_t)opener->job.rank,
        [SIZE] = (uint64_t)opener->job.size,
        [LOCAL_RANK] = (uint64_t)opener->job.local_rank,
        [LOCAL_SIZE] = (uint64_t)opener->job.local_size,
        [HAS_LAUNCHER] = opener->job.has_launcher,
        [EXCLUSIVE] = opener->exclusive_cpus,
        [BACKEND] = opener->backend,
        [SEQUENCE] = (uint64_t)folder->sequence,
        [CREATED] = (uint64_t)folder->created_ns,
        [NODE_PLACE] = (uint64_t)folder->node_place,
        [OUTPUT_HASH] = folder->output_hash,
        [BUDGET] = folder->has_default_size ? folder->options.max_size : SP_SIZE_AUTO,
    };
    size_t length = 0;
    for (int i = 0; i < FIELD_COUNT; i++)
        length +=
            (size_t)snprintf(text + length, SP_ADDRESS_SIZE - length, "%" PRIu64 ":", fields[i]);
    snprintf(text + length, SP_ADDRESS_SIZE - length, "%s", folder->job_key);
}

/* Returns the text after the numbers, or NULL. */
static const char *parse_fields(const char *text, uint64_t *fields, int count)
{
    for (int i = 0; i < count; i++) {
        char *end;
        fields[i] = strtoull(text, &end, 10);
        if (*end != ':')
            return NULL;
        text = end + 1;
    }
    return text;
}

static struct sp_process process_in(const uint64_t *fields)
{
    return (struct sp_process){fields[SYSTEM], fields[BORN], (int64_t)fields[PID]};
}

const char *sp_address_parse(const char *text, struct sp_opener *opener,
                             struct sp_run_folder *folder)
{
    uint64_t fields[FIELD_COUNT];
    const char *key = parse_fields(text, fields, FIELD_COUNT);
    if (!key)
        return NULL;
    size_t length = strcspn(key, WORD_ENDS);
    *opener =
        (struct sp_opener){.process = process_in(fields),
                           .job = {(int)fields[RANK], (int)fields[SIZE], (int)fields[LOCAL_RANK],
                                   (int)fields[LOCAL_SIZE], .has_launcher = fields[HAS_LAUNCHER]},
                           .exclusive_cpus = fields[EXCLUSIVE],
                           .backend = (enum sp_backend)fields[BACKEND]};
    snprintf(opener->job.key, sizeof opener->job.key, "%.*s", (int)length, key);
    memcpy(folder->job_key, opener->job.key, sizeof folder->job_key);
    folder->sequence = (int)fields[SEQUENCE];
    folder->rank_count = opener->job.size;
    folder->created_ns = (int64_t)fields[CREATED];
    folder->node_place = fields[NODE_PLACE] <= SP_NODE_PLACES ? (int)fields[NODE_PLACE] : 0;
    folder->output_hash = fields[OUTPUT_HASH];
    /* A wrapper script may have set a size since. */
    folder->has_default_size =
        fields[BUDGET] != SP_SIZE_AUTO && folder->options.max_size == SP_SIZE_AUTO;
    if (folder->has_default_size)
        folder->options.max_size = fields[BUDGET];
    return key + length;
}

bool sp_address_is_of(const char *text, const struct sp_process *process)
{
    uint64_t fields[PID + 1];
    if (!parse_fields(text, fields, PID + 1))
        return false;
    struct sp_process opener = process_in(fields);
    return sp_process_equal(&opener, process);
}

char *sp_session_address_create(const struct sp_opener *opener, const struct sp_run_folder *folder)
{
    char *address = NULL;
    size_t size;
    FILE *text = open_memstream(&address, &size);
    if (!text)
        return NULL;
    char value[PATH_MAX];
    sp_address_format(value, opener, folder);
    fprintf(text, "%s\t", value);
    struct sp_options defaults;
    sp_options_init(&defaults);
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char default_value[PATH_MAX];
        sp_options_get(&folder->options, option, value);
        sp_options_get(&defaults, option, default_value);
        if (strcmp(value, default_value) != 0 && !strpbrk(value, WORD_ENDS))
            fprintf(text, "%s\t%s\t", option->name, value);
    }
    fclose(text);
    return address;
}

/* Returns false at the end of the address. */
static bool take_word(const char **text, char *word, size_t size)
{
    size_t length = strcspn(*text, WORD_ENDS);
    if ((*text)[length] != '\t')
        return false;
    snprintf(word, size, "%.*s", (int)length, *text);
    *text += length + 1;
    return true;
}

bool sp_session_address_parse(const char *text, struct sp_opener *opener,
                              struct sp_run_folder *folder)
{
    char name[SP_VARIABLE_SIZE];
    char value[PATH_MAX];
    struct sp_error ignored;
    sp_options_init(&folder->options);
    folder->kind = SP_RUN_SESSION;
    if (!(text = sp_address_parse(text, opener, folder)) || *text++ != '\t')
        return false;
    while (take_word(&text, name, sizeof name) && take_word(&text, value, sizeof value))
        sp_options_set(&folder->options, name, value, &ignored);
    return folder->options.output[0] == '/' && sp_run_folder_locate(folder) == 0;
}
