#include "mpi/calls/communicators.h"

#include <pthread.h>
#include <string.h>

#include "runtime/base/intern.h"

/* Where ids start that have no parent. */
enum origin { ORIGIN_UNSEEN, ORIGIN_WORLD, ORIGIN_SELF, ORIGIN_ASSEMBLED, ORIGIN_WIN };

struct number {
    struct sp_handle handle;
    uint64_t value;
};

/* A window or a file. */
struct opened {
    struct sp_handle handle;
    struct sp_communicator *communicator;
};

struct sp_communicator *_Atomic sp_recent_communicators[SP_RECENT_COMMUNICATORS];

static struct sp_handles records; /* only its spare entries, so that no slot ever dangles */
static struct sp_handles origins; /* of the communicators that have not been used yet */
static struct sp_handles counts;  /* for count_earlier() */
static struct sp_handles wins, files;
static struct sp_communicator unknown = {.references = 1};

/* Held while a record is attached to a communicator. MPI's callbacks do not take it. */
static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER;
static int attribute = MPI_KEYVAL_INVALID;

static uint64_t combine(uint64_t first, uint64_t second)
{
    return sp_hash((const uint64_t[]){first, second}, 2 * sizeof first);
}

static uint64_t hash_ranks(const struct sp_rank_list *ranks)
{
    return combine(sp_hash(ranks->text, strlen(ranks->text)), (uint64_t)ranks->total);
}

/* Returns the key's entry, which the caller puts back, or NULL for lack of memory. */
static struct number *take_number(struct sp_handles *table, uintptr_t key)
{
    struct number *entry = sp_handles_take(table, key);
    if (!entry && (entry = sp_handles_allocate(table, sizeof *entry)))
        *entry = (struct number){.handle.key = key};
    return entry;
}

/* Returns how often it was called with this key before. */
static uint64_t count_earlier(uint64_t key)
{
    struct number *entry = take_number(&counts, key);
    if (!entry)
        return 0;
    uint64_t earlier = entry->value++;
    sp_handles_put(&counts, entry);
    return earlier;
}

void sp_communicator_recycle(struct sp_communicator *communicator)
{
    sp_rank_list_clear(&communicator->ranks);
    sp_handles_recycle(&records, communicator);
}

/* Takes over the ranks, and returns one reference. */
static struct sp_communicator *make_record(struct sp_rank_list *ranks, uint64_t origin,
                                           bool is_unseen)
{
    struct sp_communicator *record = sp_handles_allocate(&records, sizeof *record);
    if (!record) {
        sp_rank_list_clear(ranks);
        return sp_communicator_retain(&unknown);
    }
    record->ranks = *ranks;
    record->references = 1;
    record->children = 0;
    record->name[0] = '\0';
    record->is_unseen = is_unseen;
    uint64_t id = combine(origin, hash_ranks(ranks)) | SP_COMMUNICATOR_IS_FIRST;
    if (is_unseen && count_earlier(id) > 0)
        id ^= SP_COMMUNICATOR_IS_FIRST;
    record->description = (struct sp_mpi_communicator){id, ranks->total, record->name, ranks->text};
    return record;
}

/* MPI calls this however the communicator is freed, and before its handle is used again. */
static int detach(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)context;
    struct sp_communicator *record = value;
    record->key = 0;
    sp_communicator_release(record);
    return MPI_SUCCESS;
}

static uint64_t take_origin(MPI_Comm comm)
{
    if (comm == MPI_COMM_WORLD || comm == MPI_COMM_SELF)
        return comm == MPI_COMM_WORLD ? ORIGIN_WORLD : ORIGIN_SELF;
    struct number *entry = sp_handles_take(&origins, SP_KEY(comm));
    if (!entry)
        return ORIGIN_UNSEEN;
    uint64_t origin = entry->value;
    sp_handles_recycle(&origins, entry);
    return origin;
}

static uint64_t hash_topology(MPI_Comm comm)
{
    int topology = MPI_UNDEFINED;
    PMPI_Topo_test(comm, &topology);
    return combine(ORIGIN_UNSEEN, (uint64_t)topology);
}

static struct sp_communicator *attach(MPI_Comm comm)
{
    struct sp_communicator *record = NULL;
    struct sp_rank_list ranks;
    int found = 0;
    if (attribute == MPI_KEYVAL_INVALID &&
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, detach, &attribute, NULL) != MPI_SUCCESS)
        return &unknown;
    PMPI_Comm_get_attr(comm, attribute, (void *)&record, &found);
    if (found)
        return record;
    if (sp_rank_list_of_communicator(&ranks, comm) < 0)
        return &unknown;
    uint64_t origin = take_origin(comm);
    record = origin == ORIGIN_UNSEEN ? make_record(&ranks, hash_topology(comm), true)
                                     : make_record(&ranks, origin, false);
    if (record == &unknown || PMPI_Comm_set_attr(comm, attribute, record) != MPI_SUCCESS) {
        sp_communicator_release(record);
        return &unknown;
    }
    PMPI_Comm_get_name(comm, record->name, &(int){0});
    record->key = SP_KEY(comm);
    return record;
}

struct sp_communicator *sp_communicator_look_up(MPI_Comm comm)
{
    SP_LINKED_OWN_WORK_SCOPE;
    pthread_mutex_lock(&attaching);
    struct sp_communicator *record = attach(comm);
    *sp_communicator_slot(comm) = record;
    pthread_mutex_unlock(&attaching);
    return record;
}

static void set_origin(MPI_Comm comm, uint64_t origin)
{
    struct number *entry = comm == MPI_COMM_NULL ? NULL : take_number(&origins, SP_KEY(comm));
    if (!entry)
        return;
    entry->value = origin;
    sp_handles_put(&origins, entry);
}

void sp_communicator_derive(MPI_Comm parent, MPI_Comm child)
{
    struct sp_communicator *record = sp_communicator_of(parent);
    uint64_t id = record->description.id | SP_COMMUNICATOR_IS_FIRST;
    /* Parents that cannot be told apart count their children together. */
    uint64_t earlier = record->is_unseen ? count_earlier(combine(id, 0)) : record->children++;
    set_origin(child, combine(id, earlier));
}

void sp_communicator_assemble(MPI_Comm comm, int tag)
{
    SP_LINKED_OWN_WORK_SCOPE;
    struct sp_rank_list ranks;
    if (comm == MPI_COMM_NULL || sp_rank_list_of_communicator(&ranks, comm) < 0)
        return;
    uint64_t kind = combine(hash_ranks(&ranks), (uint64_t)tag);
    if (ranks.has_outsiders)
        sp_library.mpi_note(
            SP_GAP_OTHER_JOB,
            "the program has spawned or connected to processes outside its MPI_COMM_WORLD; they "
            "are not in this profile, and their messages have the peer -1");
    sp_rank_list_clear(&ranks);
    set_origin(comm, combine(ORIGIN_ASSEMBLED, combine(kind, count_earlier(kind))));
}

void sp_communicator_forget(MPI_Comm comm)
{
    take_origin(comm);
}

static void forget(struct sp_handles *table, uintptr_t key)
{
    struct opened *entry = sp_handles_take(table, key);
    if (!entry)
        return;
    sp_communicator_release(entry->communicator);
    sp_handles_recycle(table, entry);
}

/* Takes over a reference to the record. */
static struct sp_communicator *remember(struct sp_handles *table, uintptr_t key,
                                        struct sp_communicator *record)
{
    struct opened *entry = sp_handles_allocate(table, sizeof *entry);
    if (!entry) {
        sp_communicator_release(record);
        return &unknown;
    }
    *entry = (struct opened){{.key = key}, record};
    sp_handles_put(table, entry);
    return record;
}

/* For a window that was opened before the calls were recorded. Frees the group. */
static struct sp_communicator *remember_group(uintptr_t key, MPI_Group group)
{
    SP_LINKED_OWN_WORK_SCOPE;
    struct sp_rank_list ranks;
    int result = sp_rank_list_of_group(&ranks, group);
    PMPI_Group_free(&group);
    return result < 0 ? &unknown : remember(&wins, key, make_record(&ranks, ORIGIN_WIN, true));
}

struct sp_communicator *sp_communicator_of_win(MPI_Win win)
{
    const struct opened *entry = sp_handles_find(&wins, SP_KEY(win));
    MPI_Group group;
    if (entry || PMPI_Win_get_group(win, &group) != MPI_SUCCESS)
        return entry ? entry->communicator : &unknown;
    return remember_group(SP_KEY(win), group);
}

struct sp_communicator *sp_communicator_of_file(MPI_File file)
{
    const struct opened *entry = sp_handles_find(&files, SP_KEY(file));
    return entry ? entry->communicator : &unknown;
}

void sp_win_opened(MPI_Win win, MPI_Comm comm)
{
    sp_win_forget(win);
    remember(&wins, SP_KEY(win), sp_communicator_retain(sp_communicator_of(comm)));
}

void sp_file_opened(MPI_File file, MPI_Comm comm)
{
    sp_file_forget(file);
    remember(&files, SP_KEY(file), sp_communicator_retain(sp_communicator_of(comm)));
}

void sp_win_forget(MPI_Win win)
{
    forget(&wins, SP_KEY(win));
}

void sp_file_forget(MPI_File file)
{
    forget(&files, SP_KEY(file));
}
