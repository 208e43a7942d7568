#include "runtime/stacks/stacks.h"

#include <signal.h>

#include "runtime/base/stack.h"
#include "runtime/modules/memory/pages.h"
#include "runtime/modules/sampling/signal.h"
#include "runtime/own_work.h"
#include "runtime/record/routes.h"
#include "runtime/stacks/capture.h"
#include "runtime/stacks/lock.h"

/* A recording that was written may be held for a while beside its successor. */
enum { MAX_ATTACHED = 4 * SP_MAX_CHANNELS, MAX_WORKSPACES = 512 };

static sp_signal_lock lock; /* for these two, and for all ledgers */
static struct attachment {
    struct sp_recording *recording;
    struct sp_ledger *ledger;
    struct use {
        bool is_on;
        void *state;
        void (*destroy)(void *state);
    } uses[SP_STACK_USERS];
} attached[MAX_ATTACHED];
static atomic_int attached_count;

static SP_FAST_TLS volatile bool is_inside;

struct request {
    enum sp_stack_user user;
    const ucontext_t *interrupted;
    sp_stack_visitor *visitor;
    void *context;
};

/* A capture runs on a stack of its own, since the thread's may be nearly full. */
struct workspace {
    char stack[128 << 10];
    ucontext_t caller, worker;
    stack_t signal_stack; /* the caller's */
    struct request request;
    struct sp_capture capture;
};

static struct workspace_slot {
    sp_signal_lock lock;
    struct workspace *workspace;
} workspaces[MAX_WORKSPACES];

static bool enter(void)
{
    bool was_inside = is_inside;
    is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return !was_inside;
}

static void leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    is_inside = false;
}

static struct attachment *attachment_of(const struct sp_recording *recording)
{
    for (int i = 0; i < attached_count; i++)
        if (attached[i].recording == recording)
            return &attached[i];
    return NULL;
}

static void detach(struct sp_recording *recording)
{
    if (attached_count == 0)
        return;
    /* A signal handler may fork from inside a visit, and its child then has a lock to take. */
    bool has_entered = enter();
    bool is_locked = sp_signal_lock_take(&lock);
    struct attachment *attachment = attachment_of(recording);
    struct attachment ended = attachment ? *attachment : (struct attachment){0};
    if (attachment)
        *attachment = attached[--attached_count];
    if (is_locked)
        sp_signal_lock_release(&lock);
    sp_ledger_destroy(ended.ledger);
    if (has_entered)
        leave();
    for (const struct use *use = ended.uses; use < ended.uses + SP_STACK_USERS; use++)
        if (use->destroy)
            use->destroy(use->state);
}

static bool add_use(struct sp_recording *recording, enum sp_stack_user user, struct use use)
{
    recording->detach_stacks = detach;
    struct attachment *attachment = attachment_of(recording);
    if (!attachment && attached_count < MAX_ATTACHED) {
        attachment = &attached[attached_count];
        *attachment = (struct attachment){.recording = recording, sp_ledger_create(recording)};
        attached_count += attachment->ledger != NULL;
    }
    if (!attachment || !attachment->ledger)
        return false;
    attachment->uses[user] = use;
    return true;
}

int sp_stacks_attach(struct sp_recording *recording, enum sp_stack_user user, void *state,
                     void (*destroy)(void *state))
{
    struct sp_error error;
    bool is_attached = false;
    if (sp_native_prepare(&error) == 0 && enter()) {
        sp_binaries_prepare();
        const char *obstacle = sp_python_prepare();
        if (obstacle)
            sp_recording_note(recording, obstacle);
        if (sp_signal_lock_take(&lock)) {
            is_attached = add_use(recording, user, (struct use){true, state, destroy});
            sp_signal_lock_release(&lock);
        }
        leave();
        sp_fail(&error, "out of memory");
    }
    if (!is_attached)
        sp_recording_report(recording, SP_TROUBLE_STACKS, "nothing is sampled: %s", error.text);
    return is_attached ? 0 : -1;
}

/* The lane may be in the middle of a change, or another thread's and just freed. */
static bool read_path(struct sp_peeker *peeker, const struct sp_lane *unchecked,
                      struct sp_site_key *key)
{
    const struct sp_lane *lane = sp_peek(peeker, (uintptr_t)unchecked, sizeof *lane);
    const struct sp_frame *top = lane ? sp_peek(peeker, (uintptr_t)lane->top, sizeof *top) : NULL;
    const struct sp_lane_block *block =
        top ? sp_peek(peeker, (uintptr_t)lane->block, sizeof *block) : NULL;
    uint32_t node = block ? top->id : 0;
    if (!block || node >= lane->node_count)
        return false;
    key->lane = (int32_t)block->id;
    key->node = (int32_t)node;
    return true;
}

/* A thread outside any region of its own, such as an OpenMP worker, works for the leading one's. */
static int32_t add_site(const struct attachment *attachment, struct sp_capture *capture)
{
    struct sp_site_key key = {gettid(), -1, -1, -1};
    if (!read_path(&capture->peeker, sp_routes_current_lane(attachment->recording), &key))
        read_path(&capture->peeker, attachment->recording->leading_lane, &key);
    return sp_ledger_add(attachment->ledger, key, capture->frames, capture->count);
}

/* Those up to the site's node, unless the lane has left it. */
static size_t read_regions(const struct sp_lane *unchecked, struct sp_site_key key,
                           int32_t *regions, size_t capacity)
{
    struct sp_peeker peeker = {0};
    struct sp_site_key now;
    if (!read_path(&peeker, unchecked, &now) || now.lane != key.lane)
        return 0;
    const struct sp_frame *frame = unchecked->frames + 1;
    for (size_t count = 0; count < capacity && frame <= unchecked->top; frame++) {
        if (!sp_peek(&peeker, (uintptr_t)frame, sizeof *frame))
            break;
        if (frame->id != frame[-1].id)
            regions[count++] = sp_frame_region(frame);
        if (frame->id == (uint32_t)key.node || count == capacity)
            return count;
    }
    return 0;
}

size_t sp_stacks_regions(const struct sp_stack_visit *visit, int32_t *regions, size_t capacity)
{
    struct sp_site_key key = sp_ledger_key(visit->ledger, visit->site);
    size_t count = read_regions(sp_routes_current_lane(visit->recording), key, regions, capacity);
    return count ? count : read_regions(visit->recording->leading_lane, key, regions, capacity);
}

static bool is_wanted(const struct attachment *attachment, enum sp_stack_user user, bool if_paused)
{
    return attachment->uses[user].is_on && !attachment->recording->sealed &&
           (if_paused || !sp_recording_is_paused(attachment->recording));
}

static void visit_all(const struct request *request, struct sp_capture *capture)
{
    if (!sp_signal_lock_take(&lock))
        return;
    for (const struct attachment *at = attached; at < attached + attached_count; at++) {
        if (!is_wanted(at, request->user, !capture))
            continue;
        struct sp_stack_visit visit = {
            at->recording, at->uses[request->user].state, -1, false, NULL, at->ledger};
        if (capture) {
            if ((visit.site = add_site(at, capture)) < 0)
                continue;
            visit.is_in_python = capture->is_in_python;
            visit.entry = sp_ledger_site(at->ledger, visit.site);
        }
        request->visitor(&visit, request->context);
    }
    sp_signal_lock_release(&lock);
}

/* If the caller is on its signal stack, the kernel takes that to be free once we have left it, and
 * would write the next signal over the caller's frames. So the workspace's stack takes its place.
 * Such a signal does come: libunwind's locks unblock the sampler's. */
static void work(int slot)
{
    struct workspace *workspace = workspaces[slot].workspace;
    const ucontext_t *interrupted = workspace->request.interrupted;
    if (workspace->signal_stack.ss_flags & SS_ONSTACK)
        syscall(SYS_sigaltstack, &workspace->worker.uc_stack, NULL);
    sp_capture_take(&workspace->capture, interrupted ? interrupted : &workspace->caller,
                    !interrupted);
    visit_all(&workspace->request, &workspace->capture);
}

static struct workspace *workspace_in(int slot)
{
    if (!workspaces[slot].workspace)
        workspaces[slot].workspace = sp_pages_resize(NULL, 0, sizeof(struct workspace));
    return workspaces[slot].workspace;
}

static void work_in(int slot, const struct request *request)
{
    struct workspace *volatile workspace = workspace_in(slot);
    if (!workspace || getcontext(&workspace->worker) < 0)
        return;
    workspace->request = *request;
    syscall(SYS_sigaltstack, NULL, &workspace->signal_stack);
    workspace->worker.uc_stack =
        (stack_t){.ss_sp = workspace->stack, .ss_size = sizeof workspace->stack};
    workspace->worker.uc_link = &workspace->caller;
    makecontext(&workspace->worker, (void (*)(void))work, 1, slot);
    swapcontext(&workspace->caller, &workspace->worker);
    sp_stack_restore_signal_stack(&workspace->signal_stack);
}

/* No handler of the application's may run on a workspace's stack. The journal needs SIGBUS. The
 * sampler's signal, which libc never blocks, must wait only on a signal stack; see work(). */
static void hold_signals(uint64_t *before)
{
    stack_t stack = {0};
    uint64_t held = ~(UINT64_C(1) << (SIGBUS - 1) | UINT64_C(1) << (SIGSEGV - 1));
    syscall(SYS_sigaltstack, NULL, &stack);
    if (!(stack.ss_flags & SS_ONSTACK))
        held &= ~(UINT64_C(1) << (SP_SAMPLE_SIGNAL - 1));
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &held, before, sizeof held);
}

bool sp_stacks_capture(enum sp_stack_user user, const void *interrupted, sp_stack_visitor *visitor,
                       void *context)
{
    if (attached_count == 0)
        return true;
    uint64_t before;
    if (!interrupted)
        hold_signals(&before);
    /* It ends before the signals come, since an application's handler may never return. */
    struct sp_own_work own_work = sp_own_work_begin();
    bool has_entered = enter();
    for (int slot = 0; has_entered && slot < MAX_WORKSPACES; slot++) {
        if (sp_signal_lock_try(&workspaces[slot].lock)) {
            work_in(slot, &(struct request){user, interrupted, visitor, context});
            sp_signal_lock_release(&workspaces[slot].lock);
            break;
        }
    }
    if (has_entered)
        leave();
    sp_own_work_end(&own_work);
    if (!interrupted)
        syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof before);
    return has_entered;
}

bool sp_stacks_visit(enum sp_stack_user user, sp_stack_visitor *visitor, void *context)
{
    SP_OWN_WORK_SCOPE;
    bool has_entered = enter();
    if (has_entered) {
        visit_all(&(struct request){user, NULL, visitor, context}, NULL);
        leave();
    }
    return has_entered;
}

bool sp_stacks_are_absent(const struct sp_recording *recording)
{
    bool are_absent = false;
    if (!enter())
        return false;
    if (sp_signal_lock_take(&lock)) {
        const struct attachment *attachment = attachment_of(recording);
        are_absent = attachment && sp_ledger_is_empty(attachment->ledger);
        sp_signal_lock_release(&lock);
    }
    leave();
    return are_absent;
}
