#include "runtime/modules/memory/resident.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FIRST_SPAN_NS = 5000000 };

struct sp_resident_series sp_resident_begin(int64_t now_ns)
{
    return (struct sp_resident_series){.start_ns = now_ns, .span_ns = FIRST_SPAN_NS};
}

static uint64_t take_pages(const char **text)
{
    uint64_t pages = 0;
    for (; **text >= '0' && **text <= '9'; ++*text)
        pages = 10 * pages + (uint64_t)(**text - '0');
    *text += **text == ' ';
    return pages * (uint64_t)getpagesize();
}

/* Returns 0 if it cannot be read. libc's read() would let a thread be cancelled inside malloc(). */
static uint64_t resident_bytes(struct sp_resident_series *series)
{
    char text[128] = "";
    const char *at = text;
    int fd = sp_proc_file_get(&series->source, "/proc/self/statm");
    syscall(SYS_read, fd, text, sizeof text - 1);
    sp_proc_file_put(&series->source, fd);
    uint64_t mapped = take_pages(&at);
    series->shrunk += mapped < series->mapped ? series->mapped - mapped : 0;
    series->mapped = mapped;
    return take_pages(&at);
}

static void join_spans(struct sp_resident_series *series, struct sp_resident_point *points)
{
    enum { HALF = SP_RESIDENT_POINTS / 2 };
    for (size_t i = 0; i < HALF; i++)
        points[i] = points[2 * i + (points[2 * i + 1].resident >= points[2 * i].resident)];
    memset(points + HALF, 0, HALF * sizeof *points);
    series->span_ns *= 2;
}

void sp_resident_note(struct sp_resident_series *series, struct sp_memory_block *block,
                      int64_t now_ns)
{
    struct sp_resident_point point = {now_ns, resident_bytes(series), block->live};
    series->latest_ns = now_ns;
    if (point.resident == 0 || now_ns < series->start_ns)
        return;
    while ((now_ns - series->start_ns) / series->span_ns >= SP_RESIDENT_POINTS)
        join_spans(series, block->points);
    struct sp_resident_point *kept = &block->points[(now_ns - series->start_ns) / series->span_ns];
    if (point.resident >= kept->resident)
        *kept = point;
    block->latest = point;
}

void sp_resident_end(struct sp_resident_series *series)
{
    sp_proc_file_close(&series->source);
}
