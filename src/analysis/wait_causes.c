#include "analysis/wait_causes.h"

#include <ctype.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "binary/names.h"

#define FUTEX_ADDRESS SYSTEM_CALL_REGISTER(0)
#define FUTEX_OPERATION SYSTEM_CALL_REGISTER(1)
#define FUTEX_VALUE SYSTEM_CALL_REGISTER(2)
/* What most locks that are built on a futex hold while they have waiters. */
#define CONTENDED 2
#define FRAMES_WITH_CLUES 6
#define MAX_OWNERS_PER_SCAN 32

/* What a function's name says of a futex wait inside it. */
enum clue {
	CLUE_NOTHING = 1,
	CLUE_IS_NOT_NATIVE,
	CLUE_MUTEX,
	CLUE_LOCK,
	CLUE_EVENT,
};

void wait_causes_free(struct wait_causes *causes)
{
	map_free(&causes->clues);
	map_free(&causes->outer_ids);
	map_free(&causes->inner_ids);
	map_free(&causes->owners);
}

void wait_causes_note_thread(struct wait_causes *causes, const struct record *record)
{
	if (record->kind == RECORD_THREAD_EXIT) {
		uint32_t inner = (uint32_t)map_get(&causes->inner_ids, record->tid);

		map_remove(&causes->outer_ids, map_pair(record->pid, inner));
		map_remove(&causes->inner_ids, record->tid);
	} else if (record->inner_tid && record->inner_tid != record->tid) {
		map_put(&causes->outer_ids, map_pair(record->pid, record->inner_tid), record->tid);
		map_put(&causes->inner_ids, record->tid, record->inner_tid);
	}
}

/* As in lock_slow, rwlock, RLock or LWLockAcquire, but not in clock or block. */
static bool has_word_lock(const char *name)
{
	for (const char *at = strcasestr(name, "lock"); at; at = strcasestr(at + 1, "lock"))
		if (at == name || isupper((unsigned char)*at) || !strchr("bBcC", at[-1]))
			return true;
	return false;
}

static enum clue clue_of_name(const char *name)
{
	static const char *const event_words[] = {
		"cond_",   "condition",	   "condvar", "thread_join",
		"join_np", "thread::park", "barrier",
	};

	if (strstr(name, "pthread_mutex_") && strstr(name, "lock"))
		return CLUE_MUTEX;
	for (size_t i = 0; i < ARRAY_SIZE(event_words); i++)
		if (strcasestr(name, event_words[i]))
			return CLUE_EVENT;
	each_runtime(runtime, runtimes)
		for (const char *const *word = runtime->event_waits; word && *word; word++)
			if (strstr(name, *word))
				return CLUE_EVENT;
	return has_word_lock(name) || strcasestr(name, "mutex") || strstr(name, "_contended")
		       ? CLUE_LOCK
		       : CLUE_NOTHING;
}

/* A function without a name is looked up each time, because it may yet get one. */
static enum clue clue_of(struct wait_causes *causes, uint32_t id)
{
	const struct function *function;
	enum clue clue = (enum clue)map_get(&causes->clues, id);

	if (clue)
		return clue;
	if (!module_store_find_id(causes->modules, id, &function))
		return CLUE_IS_NOT_NATIVE;
	if (!function || !function->symbol)
		return CLUE_NOTHING;

	char *name = names_plain(function->symbol);

	clue = clue_of_name(name);
	map_put(&causes->clues, id, clue);
	free(name);
	return clue;
}

/* A condition variable has a lock of its own inside it, so a lock's name proves the least. */
static enum clue clue_of_path(struct wait_causes *causes, uint32_t node)
{
	enum clue found = CLUE_NOTHING;

	for (size_t frames = 0; node != ROOT_NODE && frames < FRAMES_WITH_CLUES;) {
		struct node_info info = aggregate_node(causes->aggregate, node);
		enum clue clue = clue_of(causes, info.function);

		if (clue == CLUE_MUTEX || clue == CLUE_EVENT)
			return clue;
		if (clue == CLUE_LOCK)
			found = clue;
		frames += clue != CLUE_IS_NOT_NATIVE;
		node = info.parent;
	}
	return found;
}

static struct wait_cause futex_cause(struct wait_causes *causes, const struct stack_extras *extras,
				     uint32_t node)
{
	uint32_t operation = (uint32_t)extras->registers[FUTEX_OPERATION] & FUTEX_CMD_MASK;
	enum clue clue = operation == FUTEX_LOCK_PI ? CLUE_MUTEX : clue_of_path(causes, node);
	bool is_contended = (uint32_t)extras->registers[FUTEX_VALUE] == CONTENDED;

	if (clue == CLUE_EVENT || (clue == CLUE_NOTHING && !is_contended))
		return (struct wait_cause){ .kind = WAIT_FOR_EVENT };
	return (struct wait_cause){ .kind = WAIT_FOR_LOCK,
				    .lock = extras->registers[FUTEX_ADDRESS],
				    .is_mutex = clue == CLUE_MUTEX };
}

static enum wait_kind kind_of_system_call(int64_t number)
{
	switch (number) {
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
		return WAIT_FOR_TIME;
	case SYS_flock:
	case SYS_fcntl:
		return WAIT_FOR_LOCK;
	case SYS_read:
	case SYS_readv:
	case SYS_recvfrom:
	case SYS_recvmsg:
	case SYS_write:
	case SYS_writev:
	case SYS_sendto:
	case SYS_sendmsg:
	case SYS_sendfile:
	case SYS_connect:
	case SYS_wait4:
	case SYS_waitid:
		return WAIT_FOR_PEER;
	default:
		return WAIT_FOR_EVENT;
	}
}

static const struct stack_extras *extras_of(const struct record *record)
{
	return record->has_extras && record->stack_size >= sizeof(struct stack_extras)
		       ? (const struct stack_extras *)(record + 1)
		       : NULL;
}

/*
 * The kernel stops a thread on its way back to its own code, so outside any system call or after
 * one has its result. Until then the result is -ENOSYS.
 */
static bool is_stopped(const struct stack_extras *extras)
{
	return extras->system_call < 0 || (int64_t)extras->registers[RESULT_REGISTER] != -ENOSYS;
}

struct wait_cause wait_causes_find(struct wait_causes *causes, const struct record *record,
				   uint32_t node)
{
	const struct stack_extras *extras = extras_of(record);

	if (!extras)
		return (struct wait_cause){ .kind = WAIT_FOR_EVENT };
	if (extras->is_uninterruptible)
		return (struct wait_cause){ .kind = WAIT_FOR_DISK };
	if (is_stopped(extras))
		return (struct wait_cause){ .kind = WAIT_STOPPED };
	if (extras->system_call == SYS_futex)
		return futex_cause(causes, extras, node);
	return (struct wait_cause){ .kind = kind_of_system_call(extras->system_call) };
}

static bool is_in_one_of(const struct record *record, const int64_t *system_calls, size_t count)
{
	const struct stack_extras *extras = extras_of(record);

	for (size_t i = 0; extras && i < count; i++)
		if (extras->system_call == system_calls[i])
			return true;
	return false;
}

bool wait_causes_is_polling(const struct record *record)
{
	static const int64_t polls[] = { SYS_epoll_pwait, SYS_epoll_pwait2,   SYS_ppoll,
					 SYS_pselect6,	  SYS_io_uring_enter, ARCH_OLD_POLLS };

	return is_in_one_of(record, polls, ARRAY_SIZE(polls));
}

bool wait_causes_is_reading_or_writing(const struct record *record)
{
	static const int64_t counted[] = { SYS_read,	 SYS_readv,	      SYS_pread64,
					   SYS_preadv,	 SYS_preadv2,	      SYS_write,
					   SYS_writev,	 SYS_pwrite64,	      SYS_pwritev,
					   SYS_pwritev2, SYS_copy_file_range, SYS_sendfile };

	return is_in_one_of(record, counted, ARRAY_SIZE(counted));
}

static uint32_t read_owner(void *context, uint32_t pid, uint64_t mutex)
{
	struct wait_causes *causes = context;
	const struct effects *effects = causes->effects;
	uint64_t key = text_hash((const char *)&mutex, sizeof(mutex), pid);
	uint64_t known = map_get(&causes->owners, key);
	uint32_t owner = 0;

	if (known || causes->owners.count == MAX_OWNERS_PER_SCAN)
		return (uint32_t)saturating_sub(known, 1);
	if (effects->read_memory(effects->context, pid,
				 mutex + offsetof(pthread_mutex_t, __data.__owner), &owner,
				 sizeof(owner)) != sizeof(owner))
		owner = 0;
	if (map_get(&causes->inner_ids, pid))
		owner = (uint32_t)map_get(&causes->outer_ids, map_pair(pid, owner));
	map_put(&causes->owners, key, owner + 1ULL);
	return owner;
}

void wait_causes_read_owners(struct wait_causes *causes)
{
	aggregate_find_holders(causes->aggregate, read_owner, causes);
	if (causes->owners.count)
		map_clear(&causes->owners);
}
