#include "slurm/launch/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/run/folder.h"
#include "runtime/run/joining.h"

struct search {
    struct sp_run_folder *folder;
    const struct sp_job *job;
    struct sp_options options; /* with the output that is being tried */
    char name[PATH_MAX];       /* of the profile in another place */
};

/* A slip such as "-o app.py python app.py" must not cost the script. */
static int check_output(const char *output, char *const *command, struct sp_error *error)
{
    struct stat ours;
    struct stat other;
    char start[sizeof "\211HDF"];
    if (stat(output, &ours) < 0 || !S_ISREG(ours.st_mode) ||
        sp_read_text(output, start, sizeof start) <= 0 || strcmp(start, "\211HDF") == 0)
        return 0;
    for (; *command; command++) {
        if (stat(*command, &other) == 0 && other.st_dev == ours.st_dev &&
            other.st_ino == ours.st_ino) {
            errno = EINVAL;
            return sp_fail(error, "the profile would replace %s, which the command uses", *command);
        }
    }
    return 0;
}

static int join(struct search *search, struct sp_error *error)
{
    return sp_run_folder_join(search->folder, &search->options, search->job, SP_RUN_LAUNCH, 0,
                              error);
}

static bool join_in(struct search *search, const char *place)
{
    struct sp_error ignored;
    char real[PATH_MAX];
    return place && realpath(place, real) &&
           sp_path(search->options.output, "%s/%s", real, search->name) == 0 &&
           join(search, &ignored) == 0;
}

/* Others can read and write a temporary folder, so we take a private one inside it. */
static bool join_in_temporary(struct search *search, const char *place)
{
    char own[PATH_MAX];
    struct stat status;
    if (!place || !*place || sp_path(own, "%s/scope-profiler-%u", place, geteuid()) < 0)
        return false;
    mkdir(own, 0700);
    return lstat(own, &status) == 0 && S_ISDIR(status.st_mode) && sp_is_own(&status) &&
           join_in(search, own);
}

/* The name has the job's key, since the user never agreed that a file there may be replaced. */
static bool join_elsewhere(struct search *search)
{
    enum { MAX_STEM = 100 };
    const char *wanted = search->options.output;
    const char *name = *basename(wanted) ? basename(wanted) : "profile";
    const char *suffix = strrchr(name, '.');
    size_t stem = suffix && suffix > name ? (size_t)(suffix - name) : strlen(name);
    char beside[PATH_MAX] = "";
    if (*wanted)
        sp_path_parent(beside, wanted);
    sp_path(search->name, "%.*s.%s.h5", stem < MAX_STEM ? (int)stem : MAX_STEM, name,
            search->job->key);
    if (join_in(search, beside) || join_in(search, ".") || join_in(search, getenv("HOME")))
        return true;
    /* Other nodes would not see this one's temporary folder. */
    return search->job->size == search->job->local_size &&
           (join_in_temporary(search, getenv("TMPDIR")) || join_in_temporary(search, "/tmp"));
}

int sp_output_join(struct sp_run_folder *folder, const struct sp_arguments *arguments,
                   const struct sp_job *job, struct sp_warnings *warnings, struct sp_error *error)
{
    static struct search search;
    const struct sp_options *given = &arguments->options;
    struct sp_options *options = &search.options;
    search.folder = folder;
    search.job = job;
    *options = *given;
    bool has_name = sp_job_expand_output(given->output, options->output, error) == 0;
    bool may_write = has_name && check_output(options->output, arguments->command, error) == 0;
    if (may_write && join(&search, error) == 0)
        return 0;
    if ((errno == EINVAL || errno == ENAMETOOLONG) && (*given->output || *given->journal_dir) &&
        !arguments->is_lenient) {
        errno = EINVAL;
        return -1;
    }
    struct sp_error ignored;
    options->journal_dir[0] = '\0';
    if (may_write && *given->journal_dir && join(&search, &ignored) == 0) {
        sp_warnings_add(warnings, "%s; the journals are beside the profile", error->text);
        return 0;
    }
    if (!has_name)
        options->output[0] = '\0';
    if (join_elsewhere(&search)) {
        sp_warnings_add(warnings, "%s; the profile goes to %s", error->text, options->output);
        return 0;
    }
    errno = EIO;
    return -1;
}
