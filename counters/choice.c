#include "counters/choice.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "counters/group/names.h"
#include "counters/helper/channel.h"
#include "counters/likwid/units.h"
#include "runtime/base/files.h"
#include "runtime/base/install.h"

static const char *const titles[] = {
    [SP_BACKEND_LIKWID] = "LIKWID", [SP_BACKEND_PAPI] = "PAPI", [SP_BACKEND_OS] = "OS"};

/* One rank's wish, and what has been found out about it. */
struct search {
    const struct sp_counter_request *request;
    char name[PATH_MAX]; /* of its group; empty for --events */
    bool has_asked_likwid, likwid_works;
    struct sp_likwid_folders likwid;
    struct sp_error likwid_problem;
    bool is_hindered; /* a name failed for want of a resource, or of a part of the installation */
};

enum outcome {
    SUCCEEDED,
    FAILED,
    FOREIGN,  /* the group is not for this back end */
    MISTAKEN, /* the request is wrong, whatever the machine */
};

/* Asking takes a process, so it waits until a name needs it. */
static const struct sp_likwid_folders *likwid_folders(struct search *search)
{
    if (!search->has_asked_likwid)
        search->likwid_works =
            sp_likwid_find_folders(&search->likwid, &search->likwid_problem) == 0;
    search->has_asked_likwid = true;
    return &search->likwid;
}

static bool find_user_file(const char *name, char path[PATH_MAX])
{
    if (sp_catalog_is_path(name))
        return sp_path(path, "%s", name) == 0;
    return sp_catalog_find((struct sp_shelf){SP_SHELF_USER, NULL}, name, path);
}

static bool find_our_file(const char *name, char path[PATH_MAX])
{
    return sp_catalog_find((struct sp_shelf){SP_SHELF_OURS, NULL}, name, path);
}

static int check_name(struct search *search, const char *name, struct sp_error *error)
{
    char path[PATH_MAX];
    if (find_user_file(name, path)) {
        errno = 0;
        struct sp_group *group = sp_group_read(path, error);
        search->is_hindered = errno == ENOMEM || errno == EMFILE || errno == EIO || errno == ESTALE;
        int result = group ? 0 : -1;
        sp_group_destroy(group);
        return result;
    }
    if (find_our_file(name, path) ||
        sp_catalog_find((struct sp_shelf){SP_SHELF_LIKWID_ANY, likwid_folders(search)}, name, path))
        return 0;
    search->is_hindered = true;
    if (!find_our_file("OS", path))
        return sp_fail(error, "cannot find %.100s: the installation lacks its groups", name);
#ifdef HAVE_LIKWID
    if (!search->likwid.root[0])
        return sp_fail(error, "cannot find %.100s (LIKWID: %s)", name, search->likwid_problem.text);
#endif
    search->is_hindered = false;
    return sp_catalog_fail_unknown(name, &search->likwid, error);
}

/* Copies the list's entry `index`, not counting empty ones. Returns false past the end. */
static bool list_entry(const char *list, size_t index, char entry[PATH_MAX])
{
    while (*list) {
        size_t length = strcspn(list, ",");
        sp_path(entry, "%.*s", (int)length, list);
        const char *name = sp_trim(entry);
        memmove(entry, name, strlen(name) + 1);
        if (*entry && index-- == 0)
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}

void sp_counters_anchor_files(struct sp_options *options)
{
    char list[sizeof options->group] = "";
    char name[PATH_MAX];
    char path[PATH_MAX];
    char absolute[PATH_MAX];
    for (size_t i = 0; list_entry(options->group, i, name); i++) {
        bool can_anchor = find_user_file(name, path) && sp_path_absolute(absolute, path) == 0 &&
                          !strchr(absolute, ',');
        sp_append(list, sizeof list, "%s%s", i ? "," : "", can_anchor ? absolute : name);
    }
    if (*list && strlen(list) < sizeof list - 1)
        memcpy(options->group, list, sizeof list);
}

/* With `check_all`, every rank refuses a wrong list alike, and none is left waiting for another. */
static int deal_group(struct search *search, bool check_all, struct sp_error *error)
{
    const struct sp_options *options = search->request->options;
    if (options->group[0] && options->events[0])
        return sp_fail(error, "give a counter group or events, not both");
    if (options->events[0])
        return 0;
    size_t count = 0;
    for (; list_entry(options->group, count, search->name); count++)
        if (check_all && check_name(search, search->name, error) < 0)
            return -1;
    if (count == 0)
        return sp_fail(error, "--group names no group");
    list_entry(options->group, (size_t)search->request->job->rank % count, search->name);
    return 0;
}

bool sp_backend_suits(enum sp_backend backend, const struct sp_group *group)
{
    bool all_os = true;
    bool any_papi = false;
    bool any_counter = false;
    for (size_t i = 0; i < group->events.count; i++) {
        const char *name = group->events.at[i].name;
        any_counter |= sp_likwid_is_counter(group->events.at[i].symbol);
        all_os &= sp_os_has_event(name);
        any_papi |= sp_name_starts(name, "PAPI_") || strpbrk(name, ":|-.");
    }
    if (backend == SP_BACKEND_LIKWID)
        return any_counter && !all_os && !any_papi;
    return !group->needs_likwid && all_os == (backend == SP_BACKEND_OS);
}

static enum outcome load_likwid_group(struct search *search, struct sp_group **group,
                                      struct sp_error *error)
{
    char path[PATH_MAX];
    if (sp_is_alike(search->name, "OS"))
        return FOREIGN;
    struct sp_shelf shelf = {SP_SHELF_LIKWID, likwid_folders(search)};
    if (!search->likwid_works)
        *error = search->likwid_problem;
    else if (!sp_catalog_find(shelf, search->name, path))
        sp_fail(error, "has no such group for this CPU (%s)", search->likwid.architecture);
    else
        *group = sp_group_read(path, error);
    return *group ? SUCCEEDED : FAILED;
}

/* The caller destroys the group, whatever the outcome. */
static enum outcome load_group(struct search *search, enum sp_backend backend,
                               struct sp_group **group, struct sp_error *error)
{
    char path[PATH_MAX];
    *group = NULL;
    if (!search->name[0]) {
        *group = sp_group_of_events(search->request->options->events, error);
        if (*group && backend == SP_BACKEND_LIKWID && !sp_group_split_counters(*group))
            return FOREIGN;
    } else if (find_user_file(search->name, path) ||
               (backend != SP_BACKEND_LIKWID && find_our_file(search->name, path))) {
        *group = sp_group_read(path, error);
    } else {
        return backend == SP_BACKEND_LIKWID ? load_likwid_group(search, group, error) : FOREIGN;
    }
    if (!*group)
        return MISTAKEN;
    return sp_backend_suits(backend, *group) ? SUCCEEDED : FOREIGN;
}

static int is_papi_library(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    return strstr(object->dlpi_name, "/libpapi.so") != NULL;
}

static int check_circumstances(const struct sp_counter_request *request, enum sp_backend backend,
                               struct sp_error *error)
{
    if (backend != SP_BACKEND_OS && getenv("LIKWID_FILEPATH"))
        return sp_fail(error, "likwid-perfctr -m holds the counters");
    if (backend == SP_BACKEND_LIKWID && !request->exclusive_cpus)
        return sp_fail(error, "counts CPUs, and this rank shares its CPUs (see --pin)");
    /* Our events would take the counters that the program's own need. */
    if (backend == SP_BACKEND_PAPI && dl_iterate_phdr(is_papi_library, NULL))
        return sp_fail(error, "the program uses PAPI itself");
    return 0;
}

/* In a helper, so that this process neither loads PAPI nor suffers from it. */
static int try_papi(struct sp_setup *setup, struct sp_error *error)
{
    struct sp_helper helper;
    if (sp_helper_open(&helper, "papi", error) < 0)
        return -1;
    helper.channel->setup = *setup;
    int result = sp_helper_call(&helper, SP_COMMAND_START, error);
    setup->is_misspelt = helper.channel && helper.channel->setup.is_misspelt;
    sp_helper_close(&helper);
    return result;
}

static int run_backend(const struct sp_counter_request *request, enum sp_backend backend,
                       struct sp_counting *counting, struct sp_error *error)
{
    if (check_circumstances(request, backend, error) < 0)
        return -1;
    if (backend == SP_BACKEND_PAPI && counting->setup.is_trial)
        return try_papi(&counting->setup, error);
    if (backend == SP_BACKEND_PAPI)
        counting->ops = sp_plugin_load("papi", error);
    else
        counting->ops = backend == SP_BACKEND_OS ? &sp_os_backend : &sp_likwid_client;
    return counting->ops ? counting->ops->start(&counting->setup, request, error) : -1;
}

/* Keeps the group only if counting goes on. */
static enum outcome attempt(struct search *search, enum sp_backend backend, bool is_trial,
                            struct sp_counting *counting, struct sp_error *error)
{
    memset(counting, 0, sizeof *counting);
    enum outcome outcome = load_group(search, backend, &counting->group, error);
    if (outcome == FOREIGN)
        sp_fail(error, search->name[0] ? "has no such group" : "has no such events");
    if (outcome == SUCCEEDED) {
        counting->setup.events = counting->group->events;
        counting->setup.needs_smt_off = counting->group->needs_smt_off;
        counting->setup.is_trial = is_trial;
        if (run_backend(search->request, backend, counting, error) < 0)
            outcome = counting->setup.is_misspelt ? MISTAKEN : FAILED;
    }
    if (is_trial && outcome == SUCCEEDED && counting->group->fault[0] && search->request->note)
        search->request->note(counting->group->fault, search->request->context);
    if (is_trial || outcome != SUCCEEDED) {
        sp_group_destroy(counting->group);
        counting->group = NULL;
    }
    return outcome;
}

static const char *subject(const struct search *search)
{
    return search->name[0] ? basename(search->name) : search->request->options->events;
}

static enum sp_counter_verdict try_backends(struct search *search, struct sp_counting *scratch,
                                            enum sp_backend *chosen, struct sp_error *reason)
{
    enum sp_backend named = (enum sp_backend)search->request->options->counters;
    bool is_anyones = false;
    sp_fail(reason, "cannot count %.200s", subject(search));
    for (enum sp_backend backend = SP_BACKEND_LIKWID; backend <= SP_BACKEND_OS; backend++) {
        if (named != SP_BACKEND_AUTO && backend != named)
            continue;
        struct sp_error why;
        enum outcome outcome = attempt(search, backend, true, scratch, &why);
        if (outcome == SUCCEEDED) {
            *chosen = backend;
            return SP_COUNTERS_READY;
        }
        if (outcome == MISTAKEN) {
            *reason = why;
            return SP_COUNTERS_REFUSED;
        }
        is_anyones |= outcome == FAILED;
        bool is_first = backend == named || backend == SP_BACKEND_LIKWID;
        sp_append(reason->text, sizeof reason->text, "%s%s: %.500s%s", is_first ? " (" : "; ",
                  titles[backend], why.text,
                  backend == named || backend == SP_BACKEND_OS ? ")" : "");
    }
    return is_anyones ? SP_COUNTERS_UNAVAILABLE : SP_COUNTERS_REFUSED;
}

enum sp_counter_verdict sp_counters_choose(const struct sp_counter_request *request,
                                           enum sp_backend *backend, struct sp_error *reason)
{
    struct search search = {.request = request};
    *backend = SP_BACKEND_AUTO;
    if (deal_group(&search, true, reason) < 0)
        return search.is_hindered ? SP_COUNTERS_UNAVAILABLE : SP_COUNTERS_REFUSED;
    struct sp_counting *scratch = malloc(sizeof *scratch);
    if (!scratch) {
        sp_fail(reason, "out of memory");
        return SP_COUNTERS_UNAVAILABLE;
    }
    enum sp_counter_verdict verdict = try_backends(&search, scratch, backend, reason);
    free(scratch);
    return verdict;
}

int sp_counters_start(const struct sp_counter_request *request, enum sp_backend backend,
                      struct sp_counting *counting, struct sp_error *error)
{
    struct search search = {.request = request};
    if (backend < SP_BACKEND_LIKWID || backend > SP_BACKEND_OS)
        return sp_fail(error, "no counter back end was chosen");
    if (deal_group(&search, false, error) < 0)
        return -1;
    if (attempt(&search, backend, false, counting, error) == SUCCEEDED)
        return 0;
    return sp_fail(error, "cannot count %.200s (%s: %s)", subject(&search), titles[backend],
                   error->text);
}
