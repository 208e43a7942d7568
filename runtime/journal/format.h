/* The journal's format, version 2, in the byte order of the machine that wrote it.
 *
 * A process has two files. <name>.journal is mapped into it and is the recorder's memory: a header,
 * then blocks. <name>.events holds the event windows that filled up.
 *
 * A kill at any instruction leaves both files readable, because of the order of stores:
 * - A block's size is stored first and its type last, and readers skip a block without a type.
 * - A path's count and total time are one store, which decides whether the call happened. Its event
 *   is stored before that and published after it, so a reader can recover an unpublished event.
 * - A full window is appended to the events file with a sequence number and a checksum, and only
 *   then reused. A torn append is ignored, because the window still has its events.
 * - A message is counted in its totals, and then published in a window of its own.
 *
 * Reserved bytes and new types of block can be put to use without a new version: a reader that
 * meets an unknown type says so, and keeps the journal. Readers of version 1 did not. Its format
 * differs only in blocks that modules upgrade (runtime/modules/reader.h). */
#ifndef SP_JOURNAL_FORMAT_H
#define SP_JOURNAL_FORMAT_H

#include <assert.h>
#include <stdalign.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/base/process.h"

#define SP_JOURNAL_MAGIC "SPJOURNL"
#define SP_JOURNAL_SUFFIX ".journal"
#define SP_EVENTS_SUFFIX ".events"

/* The other files in a rank's folder that hold measurements. */
#define SP_PACK_FILE "ended.pack"             /* see struct sp_pack_entry */
#define SP_OBSERVATIONS_FILE "observer.state" /* see struct sp_observations */
#define SP_HIDDEN_PREFIX "hidden." /* goes before a program that could not be followed; empty */
#define SP_HIDDEN_BY_FORMAT SP_HIDDEN_PREFIX "-" /* its file, not its variables, was in the way */

#define SP_ROOT_REGION "scope_profiler.session"
#define SP_OVERFLOW_REGION "(overflow)"
#define SP_AWAIT_REGION "(awaiting)"

/* Readers know this note, which tells of no mishap. */
#define SP_NOTE_DEFAULT_SIZE                                                                       \
    "the timeline reached its default size; statistics stay exact, and --max-size allows more"

enum {
    SP_JOURNAL_VERSION = 2,
    SP_BLOCK_ALIGNMENT = 64,
    SP_FILE_EVENT_SIZE = 20,   /* an event in the HDF5 file, which is what --max-size counts */
    SP_FILE_MESSAGE_SIZE = 64, /* a message in the HDF5 file */
};

/* Two numbers that one instruction stores, so that no kill can come between them. */
typedef uint64_t sp_pair __attribute__((vector_size(16), may_alias));

/* One instant on both clocks. */
struct sp_clock_point {
    alignas(16) uint64_t ticks;
    int64_t monotonic_ns;
};

/* Reading the two clocks takes time, so a point is only this exact. */
enum { SP_CLOCK_POINT_ERROR_NS = 100 };

/* Until it is measured, two nodes' clocks are taken to differ in rate by no more than this. */
#define SP_MOST_DRIFT 200e-6

/* At `point`, the job's time was `offset_ns` ahead of the monotonic clock. */
struct sp_clock_comparison {
    struct sp_clock_point point;
    int64_t offset_ns;
    int64_t error_ns; /* either way; 0 if there is no comparison */
};

/* The last is made after the journal's `end`, and the first at any time before. */
enum sp_comparison_slot { SP_FIRST_COMPARISON, SP_LAST_COMPARISON, SP_COMPARISONS };

enum sp_journal_state {
    SP_JOURNAL_RECORDING,
    SP_JOURNAL_CHECKPOINT, /* as if finished at `end`, though the process goes on */
    SP_JOURNAL_FINISHED,   /* the regions that are open count as completed at `end` */
    SP_JOURNAL_ABANDONED,  /* the process left at `end`, from the middle of its work */
};

enum sp_journal_flags {
    SP_JOURNAL_OPENER = 1,        /* the launched process, or the one that opened the session */
    SP_JOURNAL_MPI_RANK = 2,      /* it called MPI_Init as the rank */
    SP_JOURNAL_HAS_REGIONS = 4,   /* besides the root */
    SP_JOURNAL_IN_MEMORY = 8,     /* some blocks are not mapped, so the file may lag behind */
    SP_JOURNAL_EVENTS_CUT = 16,   /* the end of the events file was given up for disk space */
    SP_JOURNAL_RANK_0_CLOCK = 32, /* a comparison found that it shares rank 0's clock */
    SP_JOURNAL_ENDED_UNANNOUNCED = 64, /* the observer set its state and `end`, and nothing else */
    SP_JOURNAL_DISCARDED = 128, /* readers leave it out, and the mirror removes it and its copy */
    SP_JOURNAL_SHED = 256,      /* the process became a program that cannot be followed */
};

/* A process with none of these is merely sampled, and may be any helper or daemon. */
enum { SP_JOURNAL_COUNTS = SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK | SP_JOURNAL_HAS_REGIONS };

/* Another process on the node may store to it; see switch.h. Times are on the monotonic clock. */
struct sp_switch {
    _Atomic int64_t off_since_ns; /* 0 while recording is on */
    _Atomic int64_t off_ns;       /* before that, since start-up */
};

struct sp_journal_header {
    char magic[8];
    uint32_t version;
    uint32_t state;
    uint64_t size; /* of the file */
    _Atomic uint32_t flags;
    int32_t exit_status; /* or -1 */
    struct sp_process process;
    uint32_t node_size, counter_count;
    struct sp_clock_point first, end; /* the recording starts at `first` */
    struct sp_clock_point ready; /* a second point, for a process that dies before it has another */
    int64_t wall_offset_ns;      /* the wall clock minus the monotonic clock */
    int64_t cpu_start_ns, cpu_end_ns, peak_rss_bytes;
    double event_cost_ticks;
    int64_t started_up_ns;       /* when MPI_Init returned, on the monotonic clock; or 0 */
    struct sp_schedule schedule; /* from then, or else from `first`, to `end` */
    struct sp_switch on_off;
    struct sp_clock_comparison comparisons[SP_COMPARISONS];
};

enum sp_block_type {
    SP_BLOCK_NONE,          /* padding, or not complete yet */
    SP_BLOCK_PROPERTY,      /* a fact about the process */
    SP_BLOCK_NOTE,          /* what could not be measured */
    SP_BLOCK_REGION,        /* a region's name, tags and place */
    SP_BLOCK_LANE,          /* a thread or task */
    SP_BLOCK_NODES,         /* a part of a lane's call tree */
    SP_BLOCK_WINDOW,        /* a lane's latest events or messages */
    SP_BLOCK_COUNTER,       /* a counter of the group */
    SP_BLOCK_METRIC,        /* a metric of the group */
    SP_BLOCK_CONSTANT,      /* a constant of its formulas */
    SP_BLOCK_COMMUNICATOR,  /* an MPI communicator */
    SP_BLOCK_TALLIES,       /* totals of MPI messages */
    SP_BLOCK_ACTIVITY = 24, /* the life of a tracked thread or task */
    SP_BLOCK_SOURCE = 32,   /* a region's source text */
    SP_BLOCK_TEXT,          /* a text that other blocks name by number */
    SP_BLOCK_ANNOTATIONS,   /* the metadata of calls */
    SP_BLOCK_LINE = 48,     /* a profiled line */
    SP_BLOCK_CODE = 56,     /* sampled code; see stack_format.h */
    SP_BLOCK_STACK_FRAMES,  /* call stacks */
    SP_BLOCK_SITES,         /* the samples of each stack */
    /* 72, 73 and 88 to 92 are read by modules. */
    SP_BLOCK_TABLE = 96, /* a module's table; see table_format.h */
    SP_BLOCK_ROWS,       /* rows of such a table */
    SP_BLOCK_LOG_WINDOW, /* the latest rows of a log */
};

/* The size is stored first and the type last. A size of 0 ends the blocks. */
struct sp_block {
    _Atomic uint32_t type;
    uint32_t size; /* with this head; a multiple of SP_BLOCK_ALIGNMENT */
};

/* NUL-terminated strings follow one another in `text`:
 *     PROPERTY  key, value; a later one replaces an earlier one
 *     NOTE      sentence
 *     REGION    name, tags, file, category (see category.h; it may be empty or missing)
 *                                      `number` is its id, `value` its line
 *     COUNTER   name, symbol           `number` is 1 if it counts a socket
 *     METRIC    name, formula          `number` is 1 if it is a main metric
 *     CONSTANT  symbol                 `value` is its value
 *     SOURCE    text                   `number` is the id of its region
 *     TEXT      an annotation's JSON, or a string of a table; `number` counts them from 0
 *     COMMUNICATOR  name, ranks        `number` is its id, `value` its size; a long list of ranks
 *                                      goes on in further blocks with that id */
struct sp_text_block {
    struct sp_block block;
    int64_t number;
    double value;
    char text[];
};

/* A source line. `text` has its region, file, function and content, as in a text block. */
struct sp_line_block {
    struct sp_block block;
    int32_t first_line, line;
    alignas(16) uint64_t hits; /* stored in a pair with `time_ns` */
    uint64_t time_ns;
    char text[];
};

enum sp_lane_flags {
    SP_LANE_IS_MAIN_THREAD = 1,
    SP_LANE_HAS_ROOT = 2,         /* node 0 is the root region */
    SP_LANE_TIMELINE_STOPPED = 4, /* calls after the window's last have no event */
    SP_LANE_HAS_READING = 8,
    SP_LANE_COUNTS_ITSELF = 16, /* a main thread whose counts leave out the other threads */
    SP_LANE_OF_TASKS = 32,     /* `tid` and SP_LANE_IS_MAIN_THREAD tell of the thread they run on */
    SP_LANE_OF_GREENLETS = 64, /* `tid` and SP_LANE_IS_MAIN_THREAD are as for tasks */
    SP_LANE_HIDES_AWAITS = 128, /* some of its calls were suspended, for a time that is not known */
};

struct sp_lane_block {
    struct sp_block block;
    uint32_t id; /* counts from 0 in each journal */
    int32_t tid;
    _Atomic uint32_t flags;
    _Atomic uint32_t node_count;
    _Atomic uint64_t position; /* chunks in the events file << 32 | words in the window */
    struct sp_clock_point latest;
    uint64_t window; /* offset of its window block, or 0 */
    uint64_t unmatched_ends, overflow_calls;
    char name[16];
    uint64_t message_window;           /* offset of its window block for messages, or 0 */
    _Atomic uint64_t message_position; /* chunks << 32 | bytes in that window */
    char reserved[24];
    double reading[]; /* the counters at the header's `end` */
};

/* The life of a thread, task or greenlet, in a run that tracks them. Times are ticks. */
struct sp_activity_block {
    struct sp_block block;
    uint32_t flags; /* SP_LANE_OF_TASKS, SP_LANE_OF_GREENLETS, or 0 for a thread */
    int32_t tid;
    uint32_t lane; /* 1 + the id of a task's lane, or 0; a thread's is the one with its tid */
    uint32_t is_daemon;
    uint64_t start, end; /* `end` is 0 while it lives */
    uint64_t steps, running, awaiting;
    uint64_t ident;
    int64_t cpu_ns; /* or -1 */
    char name[80], coroutine[96];
};

/* One call path. It can be open only once at a time, since recursion makes a longer path. */
struct sp_node {
    alignas(16) uint64_t state; /* 2 * completed calls, + 1 while it is open */
    uint64_t total;             /* ticks, like all that follow; stored in a pair with `state` */
    uint64_t min, max, self;
    uint64_t start; /* of the latest call */
    int32_t parent; /* or -1 */
    int32_t region;
    uint64_t unlisted; /* completed calls that have no event on purpose: polls that found nothing */
};

/* Follows each node if the journal has counters. */
struct sp_node_counts {
    uint64_t counted;      /* ticks that the sums cover */
    uint64_t counted_from; /* when the open call's counters were read */
    double values[]; /* each counter's sum over completed calls, then each one's entry value */
};

static inline size_t sp_node_size(size_t counter_count)
{
    size_t counts = sizeof(struct sp_node_counts) + 2 * counter_count * sizeof(double);
    return sizeof(struct sp_node) + (counter_count ? counts : 0);
}

struct sp_nodes_block {
    struct sp_block block;
    uint32_t lane, first, capacity;
    char reserved[44];
    char nodes[]; /* of the header's node_size each */
};

/* An event is written when its call ends, as one word
 *     ticks since the lane's previous end << 40 | duration << 16 | node
 * or, where that does not fit, as three: node << 16 | SP_WIDE_EVENT, end, duration.
 * A window's first event is wide. */
enum { SP_WIDE_EVENT = 0xffff, SP_SHORT_TICK_BITS = 24, SP_WIDE_WORDS = 3 };

enum sp_message_kind {
    SP_MESSAGE_SEND,
    SP_MESSAGE_RECEIVE,
    SP_MESSAGE_COLLECTIVE,
    SP_MESSAGE_PUT,
    SP_MESSAGE_GET,
    SP_MESSAGE_READ,
    SP_MESSAGE_WRITE,
    SP_MESSAGE_KINDS
};

/* A tally counts the messages of one kind and node, or the sends to one rank or of one size. */
enum { SP_TALLY_PEER = SP_MESSAGE_KINDS, SP_TALLY_SIZE, SP_TALLY_KINDS };

struct sp_tally {
    alignas(16) uint64_t messages; /* 0 if it is not in use; stored in a pair with `bytes` */
    uint64_t bytes;
    uint32_t kind, number;
    uint64_t reserved;
};

struct sp_tallies_block {
    struct sp_block block;
    uint32_t lane;
    char reserved[52];
    struct sp_tally tallies[];
};

/* With `node` -1, the metadata of the lane's calls that start from `ticks` until the next such
 * entry. Otherwise more metadata for the one call of that node which started at `ticks`. */
struct sp_annotation_entry {
    uint64_t ticks; /* stored last; 0 if the entry is not in use */
    int32_t node;
    int32_t text; /* or -1 for none */
};

struct sp_annotations_block {
    struct sp_block block;
    uint32_t lane, reserved;
    struct sp_annotation_entry annotations[];
};

/* Class n holds the sizes that need n bits. */
enum { SP_SIZE_CLASSES = 64 };

static inline uint32_t sp_size_class(uint64_t bytes)
{
    return (uint32_t)(63 - __builtin_clzll(bytes << 1 | 1));
}

/* A lane's messages have a window of their own, whose chunks have SP_MESSAGE_CHUNK in `lane` and
 * are padded with zeros. A message is a series of numbers, of 7 bits a byte with the lowest first
 * and the eighth bit set where more follow:
 *     kind + 1, node, peer + 1, tag + 1, communicator, bytes, end - the window's previous end,
 *     duration
 * If an earlier call posted it, the first has SP_MESSAGE_WAS_POSTED, and two more follow:
 *     that call's node, the ticks from its start to this one's
 * Communicators count from 1 in the order of their blocks, and 0 is none. A cancelled send is taken
 * back by two numbers:
 *     SP_MESSAGE_REVOKED, the lane's `message_position` at which that send begins */
enum { SP_MESSAGE_CHUNK = 1 << 30, SP_MESSAGE_WAS_POSTED = 64, SP_MAX_MESSAGE_SIZE = 80 };
enum { SP_MESSAGE_REVOKED = 32 };

/* A communicator's id has this bit, unless the rank could not tell it from an earlier one. It then
 * has that one's id without the bit. */
enum { SP_COMMUNICATOR_IS_FIRST = 1 };

/* Precedes a window's words in the events file. */
struct sp_chunk {
    uint32_t lane, sequence;
    uint64_t words;
    uint64_t checksum; /* see sp_chunk_checksum() */
};

/* The `lane` of a chunk of zeros, which only moves the next one to a round offset. */
enum { SP_FILLER_CHUNK = 1 << 28 };

/* A task's window is a shorter block, with fewer. */
enum { SP_WINDOW_WORDS = 8188 };

struct sp_window_block {
    struct sp_block block;
    struct sp_chunk chunk;
    uint64_t words[SP_WINDOW_WORDS];
};

static inline uint64_t sp_chunk_checksum(const struct sp_chunk *chunk, const uint64_t *words)
{
    sp_pair sums = {chunk->lane, chunk->sequence};
    size_t at = 0;
    /* Rolled up, the loop takes up to twice as long, by where the linker puts it. */
#pragma GCC unroll 4
    for (; at + 1 < chunk->words; at += 2)
        sums += (sp_pair){words[at], words[at + 1]};
    return ~(sums[0] + sums[1] + (at < chunk->words ? words[at] : 0));
}

#define SP_PACK_MAGIC "SPPACKED"

/* The pack holds the small journals of a rank's children that have ended, each after such a head.
 * It replaces any file of that journal. */
struct sp_pack_entry {
    char magic[8];
    uint64_t size;   /* of the journal; a multiple of SP_BLOCK_ALIGNMENT */
    uint64_t digest; /* see sp_journal_digest() */
    char name[40];   /* of its file, without the suffix */
};

/* Of `size` bytes, a multiple of 8. */
static inline uint64_t sp_journal_digest(const void *bytes, size_t size)
{
    uint64_t digest = size;
    for (const uint64_t *word = bytes; size >= sizeof *word; size -= sizeof *word) {
        digest = (digest ^ *word++) * UINT64_C(0x9e3779b97f4a7c15);
        digest ^= digest >> 32;
    }
    return digest;
}

/* What a rank's observer has seen. While it mirrors the rank, it holds a lock on the copy. */
struct sp_observations {
    struct sp_process observer;
    int64_t peak_memory_bytes;  /* of the rank's processes together; 0 while there is only one */
    int64_t fatal_signal;       /* that the rank's opener died of, or 0 */
    int64_t written_peak_bytes; /* the rank's own note of its peak memory at the collective write */
};

static_assert(sizeof(struct sp_pack_entry) == SP_BLOCK_ALIGNMENT, "the format is fixed");
static_assert(sizeof(struct sp_journal_header) == 256, "the format is fixed");
static_assert(sizeof(struct sp_lane_block) == 128, "the format is fixed");
static_assert(sizeof(struct sp_activity_block) == 256, "the format is fixed");
static_assert(sizeof(struct sp_node) == 64, "the format is fixed");
static_assert(sizeof(struct sp_tally) == 32, "the format is fixed");
static_assert(sizeof(struct sp_nodes_block) == 64, "the format is fixed");
static_assert(sizeof(struct sp_window_block) == 65536, "the format is fixed");

#endif
