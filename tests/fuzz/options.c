/* A command line of scope-launch, a word on each line, gives a message or options that survive
 * being written out and read back, as they are on their way to the application. */
#include <getopt.h>

#include "runtime/base/job.h"
#include "slurm/launch/arguments.h"
#include "tests/fuzz/target.h"

enum { MAX_WORDS = 32 };

static void check_round_trip(const struct sp_options *options)
{
    static struct sp_options copy;
    sp_options_init(&copy);
    for (const struct sp_option *option = sp_option_table(); option->name; option++) {
        char value[PATH_MAX];
        char again[PATH_MAX];
        struct sp_error error;
        sp_options_get(options, option, value);
        int result = *value ? sp_options_set(&copy, option->name, value, &error) : 0;
        sp_options_get(&copy, option, again);
        assert(result == 0 && strcmp(value, again) == 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = as_text(data, size);
    char *words[MAX_WORDS + 1] = {"scope-launch"};
    int count = 1;
    for (char *rest = text; rest && count < MAX_WORDS;)
        words[count++] = strsep(&rest, "\n");

    static struct sp_arguments arguments;
    struct sp_error error = {""};
    static struct sp_warnings warnings;
    warnings.count = 0;
    optind = 0; /* has getopt forget the last command line */
    (void)getopt(1, words, "+");
    if (sp_arguments_parse(&arguments, count, words, &warnings, &error) == 0) {
        char path[PATH_MAX];
        check_round_trip(&arguments.options);
        int result = sp_job_expand_output(arguments.options.output, path, &error);
        assert(result == 0 ? path[0] == '/' : error.text[0]);
    } else {
        assert(error.text[0]);
    }
    free(text);
    return 0;
}
