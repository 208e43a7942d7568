#include "mpi/writer/merge/command.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/files.h"

static const char help[] =
    "Usage: scope-merge [options] FILE.h5\n"
    "\n"
    "Builds a profile from the journals in FILE.h5.journal, which a job that died or is still\n"
    "running has left. Under mpirun or srun, all tasks merge together.\n"
    "\n"
    "      --run ID         merge this run, a folder of FILE.h5.journal, not the newest\n"
    "      --ended          the job is over: ranks elsewhere are dead, and no more will come\n"
    "      --every SECONDS  merge again and again while the job runs, and keep the journals\n"
    "      --into FILE      write this new file, and change nothing else\n"
    "      --keep           keep the journals\n"
    "      --compress       compress the timeline\n"
    "      --print-file     print the path of the profile on standard output\n"
    "  -q, --quiet          print no summary\n"
    "  -h, --help           print this help\n"
    "      --version        print the version\n";

enum { RUN = 256, ENDED, EVERY, INTO, KEEP, COMPRESS, PRINT_FILE, SHOW_VERSION };

static const struct option options[] = {
    {"run", required_argument, NULL, RUN},
    {"ended", no_argument, NULL, ENDED},
    {"every", required_argument, NULL, EVERY},
    {"into", required_argument, NULL, INTO},
    {"keep", no_argument, NULL, KEEP},
    {"compress", no_argument, NULL, COMPRESS},
    {"print-file", no_argument, NULL, PRINT_FILE},
    {"quiet", no_argument, NULL, 'q'},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, SHOW_VERSION},
    {0},
};

/* A shell completes the name to the folder of journals, since that is all there is. */
static int set_output(struct sp_merge_command *command, const char *name, struct sp_error *error)
{
    static const char suffix[] = ".journal";
    if (!*name || sp_path_absolute(command->output, name) < 0)
        return sp_fail(error, "'%s' cannot be the name of a profile", name);
    struct stat status;
    if (stat(command->output, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    size_t length = strlen(command->output);
    while (length > 0 && command->output[length - 1] == '/')
        length--;
    size_t stem = length - strlen(suffix);
    if (length <= strlen(suffix) || strncmp(command->output + stem, suffix, strlen(suffix)) != 0)
        return sp_fail(error, "%s is a folder; give the name of the profile", name);
    command->output[stem] = '\0';
    return 0;
}

static int set_interval(struct sp_merge_command *command, const char *word, struct sp_error *error)
{
    char *end;
    double seconds = strtod(word, &end);
    if (*end || !(seconds >= 0.1 && seconds <= 1e6))
        return sp_fail(error, "--every takes seconds from 0.1 to 1000000, not '%s'", word);
    command->every_ms = (int)(1000 * seconds);
    return 0;
}

static int refuse_option(int option, const char *word, struct sp_error *error)
{
    if (option == ':')
        return sp_fail(error, "%s needs a value", word);
    if (optopt > 0 && optopt < RUN && strncmp(word, "--", 2) != 0)
        return sp_fail(error, "unknown option -%c", optopt);
    return sp_fail(error, "unknown option %s", word);
}

int sp_merge_command_parse(struct sp_merge_command *command, int argc, char **argv,
                           struct sp_error *error)
{
    *command = (struct sp_merge_command){0};
    for (int option; (option = getopt_long(argc, argv, ":qh", options, NULL)) != -1;) {
        if (option == '?' || option == ':')
            return refuse_option(option, argv[optind - 1], error);
        if (option == 'h' || option == SHOW_VERSION) {
            command->answer = option == 'h' ? help : "scope-merge " PACKAGE_VERSION "\n";
            return 0;
        }
        if (option == RUN)
            command->run = optarg;
        if (option == EVERY && set_interval(command, optarg, error) < 0)
            return -1;
        if (option == INTO && (!*optarg || sp_path_absolute(command->into, optarg) < 0))
            return sp_fail(error, "'%s' cannot be the name of a profile", optarg);
        command->ended |= option == ENDED;
        command->keep |= option == KEEP;
        command->compress |= option == COMPRESS;
        command->print_file |= option == PRINT_FILE;
        command->quiet |= option == 'q';
    }
    if (command->run && (!command->run[0] || command->run[0] == '.' || strchr(command->run, '/')))
        return sp_fail(error, "'%s' is not the id of a run", command->run);
    if (command->every_ms && command->ended)
        return sp_fail(error, "--every is for a job that runs, and --ended for one that is over");
    if (command->every_ms && command->into[0])
        return sp_fail(error, "--into writes a new file once, and does not go with --every");
    if (argc - optind != 1)
        return sp_fail(error, "give the name of one profile");
    return set_output(command, argv[optind], error);
}
