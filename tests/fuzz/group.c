/* A group file, or a list of events, gives a group whose formulas are sound, or a message. */
#include "counters/group/group.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "tests/fuzz/target.h"

static void check(struct sp_group *group, struct sp_error *error)
{
    assert(group ? group->events.count > 0 : error->text[0]);
    for (size_t i = 0; group && i < group->metric_count; i++) {
        int result = sp_group_check_formula(group, group->metrics[i].formula, error);
        assert(result == 0 && *group->metrics[i].name);
    }
    sp_group_destroy(group);
    error->text[0] = '\0';
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char path[PATH_MAX];
    struct sp_error error = {""};
    int fd = memfd_create("group", 0);
    int written = sp_write_at(fd, data, size, 0);
    assert(fd >= 0 && written == 0);
    sp_path(path, "/proc/self/fd/%d", fd);
    check(sp_group_read(path, &error), &error);
    close(fd);

    char *list = as_text(data, size);
    struct sp_group *group = sp_group_of_events(list, &error);
    if (group)
        sp_group_split_counters(group);
    check(group, &error);
    free(list);
    return 0;
}
