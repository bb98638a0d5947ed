#include "model/tables.h"

static const char *const change_kind_names[] = {
	[CHANGE_TRACED] = "traced",   [CHANGE_PARKED] = "parked", [CHANGE_DROPPED] = "dropped",
	[CHANGE_SKIPPED] = "skipped", [CHANGE_LOSS] = "loss",	  NULL,
};
static const char *const usual_language[] = { NATIVE_LANGUAGE };

#define ROW_OF(list) __typeof__(*((struct interval *)NULL)->list.items)
#define LIST(list) offsetof(struct interval, list), sizeof(ROW_OF(list))
#define LIST_IN(table, owners, list, column)                                           \
	offsetof(ROW_OF(owners), list), sizeof(*((ROW_OF(owners) *)NULL)->list.items), \
		&interval_tables[table], column

/* A column has the name of its field, unless it is given with AT(). */
#define AT(list, field) offsetof(ROW_OF(list), field)
#define FIELD(list, field) #field, AT(list, field)
#define HEAD(field) offsetof(struct interval, field)
#define VITAL(field) #field, HEAD(vitals.field)
#define CALLS(field) #field, AT(calls, counts.field), COLUMN_U64
#define CALLEE(field) #field, offsetof(struct callee, field)

#define FLAG COLUMN_FLAG
#define U32 COLUMN_U32
#define U64 COLUMN_U64
#define DURATION COLUMN_DURATION
#define MOMENT COLUMN_MOMENT
#define TEXT COLUMN_TEXT
#define OPTIONAL_TEXT COLUMN_TEXT, .rule = MAY_BE_NONE
#define ONE_OF(list) COLUMN_NAMED, .names = (list)
#define IN(table) COLUMN_REFERENCE, TABLE_##table, MUST_EXIST
#define NONE_OR_IN(table) COLUMN_REFERENCE, TABLE_##table, MAY_BE_NONE
#define ANY_FUNCTION COLUMN_REFERENCE, TABLE_FUNCTIONS, MAY_BE_UNKNOWN

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

const struct interval_table interval_head = {
	"intervals", DEFINES, 1, 0, sizeof(struct interval), .columns = {
		{ "start_ns", HEAD(start_ns), MOMENT },
		{ "length_ns", HEAD(length_ns), DURATION },
		{ VITAL(events), U64 },
		{ VITAL(lost_events), U64 },
		{ VITAL(cpu_ns), U64 },
		{ VITAL(overhead_ns), U64 },
		{ "threads", HEAD(live_threads), U32 },
		{ VITAL(life_ns), U64, .since = 2 },
		{ VITAL(suspended_ns), U64, .since = 2 },
		{ VITAL(paid_ns), U64, .since = 2 },
		{ VITAL(children_cpu_ns), U64, .since = 2 },
		{ VITAL(own_cpu_ns), U64, .since = 2 },
	},
};

const struct interval_table interval_tables[TABLES] = {
	[TABLE_PROCESSES] = { "processes", DEFINES, 2, LIST(processes), .columns = {
		{ FIELD(processes, pid), U32 },
		{ FIELD(processes, parent), U32 },
		{ FIELD(processes, command), TEXT },
		{ FIELD(processes, program), OPTIONAL_TEXT },
	} },
	[TABLE_MODULES] = { "modules", DEFINES, 2, LIST(modules), .columns = {
		{ FIELD(modules, name), TEXT },
		{ FIELD(modules, path), OPTIONAL_TEXT },
		{ FIELD(modules, build_id), OPTIONAL_TEXT },
	} },
	[TABLE_FUNCTIONS] = { "functions", DEFINES, 1, LIST(functions), .columns = {
		{ FIELD(functions, kind), ONE_OF(row_kind_names) },
		{ FIELD(functions, name), TEXT },
		{ FIELD(functions, full_name), OPTIONAL_TEXT },
		{ FIELD(functions, module), OPTIONAL_TEXT },
		{ FIELD(functions, symbol), OPTIONAL_TEXT },
		{ "file_offset", AT(functions, offset), U64 },
		{ FIELD(functions, phase), U32 },
		{ "split_of", AT(functions, source), ANY_FUNCTION },
		{ FIELD(functions, language), TEXT, .names = usual_language, .since = 2 },
		{ "module_id", AT(functions, module_number), NONE_OR_IN(MODULES), .since = 2 },
		{ FIELD(functions, file), OPTIONAL_TEXT, .since = 2 },
		{ FIELD(functions, line), U32, .since = 2 },
		{ FIELD(functions, is_interpreter), FLAG, .since = 2 },
		{ FIELD(functions, runtime), OPTIONAL_TEXT, .since = 3 },
		{ FIELD(functions, is_own), FLAG, .since = 3 },
	} },
	[TABLE_MEMBERS] = {
		"members", DEFINES, 1, LIST_IN(TABLE_FUNCTIONS, functions, groups, "function"),
		.columns = { { "operator", 0, IN(FUNCTIONS) } } },
	[TABLE_ALIASES] = {
		"aliases", DEFINES, 2, LIST_IN(TABLE_FUNCTIONS, functions, aliases, "function"),
		.columns = { { "name", 0, TEXT } } },
	[TABLE_LOCATIONS] = { "locations", DEFINES, 2, LIST(locations), .columns = {
		{ "module_id", AT(locations, module_number), NONE_OR_IN(MODULES) },
		{ "file_offset", AT(locations, offset), U64 },
		{ FIELD(locations, function), IN(FUNCTIONS) },
		{ FIELD(locations, inlined_at), NONE_OR_IN(LOCATIONS) },
		{ FIELD(locations, file), OPTIONAL_TEXT },
		{ FIELD(locations, line), U32 },
	} },
	[TABLE_CHAINS] = { "chains", DEFINES, 2, LIST(chains), .columns = {
		{ FIELD(chains, parent), NONE_OR_IN(CHAINS) },
		{ FIELD(chains, location), IN(LOCATIONS) },
	} },
	[TABLE_NODES] = { "nodes", DEFINES, 1, LIST(nodes), .columns = {
		{ FIELD(nodes, parent), NONE_OR_IN(NODES) },
		{ FIELD(nodes, function), IN(FUNCTIONS) },
	} },
	[TABLE_THREADS] = { "threads", DEFINES, 1, LIST(threads), .columns = {
		{ FIELD(threads, tid), U32 },
		{ FIELD(threads, name), TEXT },
		{ FIELD(threads, process), NONE_OR_IN(PROCESSES), .since = 2 },
		{ FIELD(threads, started_ns), MOMENT, .since = 2 },
		{ FIELD(threads, ended_ns), MOMENT, .since = 2 },
		{ FIELD(threads, ended_in), U64, .since = 2 },
	} },
	[TABLE_CHANGES] = { "changes", TELLS, 1, LIST(changes), .columns = {
		{ FIELD(changes, function), ANY_FUNCTION },
		{ FIELD(changes, kind), ONE_OF(change_kind_names) },
		{ "time_ns", AT(changes, time), MOMENT },
		{ FIELD(changes, named), FLAG },
		{ FIELD(changes, reason), OPTIONAL_TEXT },
	} },
	[TABLE_OBSERVATIONS] = { "observations", TELLS, 2, LIST(observations), .columns = {
		{ FIELD(observations, function), ANY_FUNCTION },
		{ FIELD(observations, method), ONE_OF(method_names) },
		{ FIELD(observations, observed_ns), DURATION },
		{ FIELD(observations, lossy), FLAG },
		{ FIELD(observations, state), ONE_OF(change_kind_names) },
		{ FIELD(observations, named), FLAG },
		{ FIELD(observations, reason), OPTIONAL_TEXT },
		{ FIELD(observations, lost_calls), U64, .since = 3 },
	} },
	[TABLE_SPLIT_CHANGES] = { "split_changes", TELLS, 2, LIST(split_changes), .columns = {
		{ FIELD(split_changes, function), IN(FUNCTIONS) },
		{ FIELD(split_changes, has_row), FLAG },
		{ "time_ns", AT(split_changes, time), MOMENT },
	} },
	[TABLE_RETIRED] = { "retired", TELLS, 3, LIST(retired), .columns = {
		{ FIELD(retired, node), NONE_OR_IN(NODES) },
		{ FIELD(retired, heir), NONE_OR_IN(NODES) },
		{ FIELD(retired, function), NONE_OR_IN(FUNCTIONS) },
	} },
	[TABLE_TIMES] = { "times", MEASURES, 1, LIST(times), .columns = {
		{ FIELD(times, node), IN(NODES) },
		{ FIELD(times, thread), NONE_OR_IN(THREADS) },
		{ FIELD(times, cpu_ns), DURATION },
		{ FIELD(times, wait_ns), DURATION },
		{ FIELD(times, runqueue_ns), DURATION, .since = 2 },
		{ FIELD(times, kernel_ns), DURATION, .since = 2 },
		{ FIELD(times, idle_ns), DURATION, .since = 3 },
	} },
	[TABLE_PROCESS_TIMES] = { "process_times", MEASURES, 2, LIST(process_times), .columns = {
		{ FIELD(process_times, process), IN(PROCESSES) },
		{ FIELD(process_times, cpu_ns), DURATION },
	} },
	[TABLE_LINE_TIMES] = { "line_times", MEASURES, 2, LIST(lines), .columns = {
		{ FIELD(lines, node), IN(NODES) },
		{ FIELD(lines, thread), NONE_OR_IN(THREADS) },
		{ "location", AT(lines, place.location), NONE_OR_IN(LOCATIONS) },
		{ "callers", AT(lines, place.callers), NONE_OR_IN(CHAINS) },
		{ "kernel", AT(lines, place.kernel), NONE_OR_IN(CHAINS) },
		{ FIELD(lines, cpu_ns), DURATION },
		{ FIELD(lines, wait_ns), DURATION },
		{ FIELD(lines, runqueue_ns), DURATION },
	} },
	[TABLE_CALLS] = { "calls", MEASURES, 1, LIST(calls), .columns = {
		{ FIELD(calls, node), NONE_OR_IN(NODES) },
		{ FIELD(calls, thread), NONE_OR_IN(THREADS) },
		{ CALLS(calls) },
		{ CALLS(finished) },
		{ CALLS(unwound) },
		{ CALLS(cut) },
		{ CALLS(slow) },
		{ CALLS(running) },
		{ CALLS(measured_ns) },
		{ CALLS(subtracted_ns) },
		{ CALLS(latency_ns) },
		{ CALLS(min_ns) },
		{ CALLS(max_ns) },
		{ FIELD(calls, histogram), COLUMN_HISTOGRAM },
		{ CALLS(weighed_calls), .since = 3 },
		{ CALLS(unseen_calls), .since = 3 },
		{ CALLS(weight_squares), .since = 3 },
	} },
	[TABLE_ESTIMATES] = { "estimates", MEASURES, 2, LIST(estimates), .columns = {
		{ FIELD(estimates, function), IN(FUNCTIONS) },
		{ FIELD(estimates, calls), U64 },
		{ FIELD(estimates, error_calls), U64 },
		{ FIELD(estimates, counted_calls), U64 },
		{ FIELD(estimates, observed_ns), DURATION },
		{ FIELD(estimates, traced_ns), U64 },
		{ FIELD(estimates, is_lower_bound), FLAG },
	} },
	[TABLE_EVIDENCE] = { "evidence", MEASURES, 3, LIST(evidence), .columns = {
		{ FIELD(evidence, function), IN(FUNCTIONS) },
		{ FIELD(evidence, thread), NONE_OR_IN(THREADS) },
		{ FIELD(evidence, kind), ONE_OF(evidence_names) },
		{ FIELD(evidence, anchor), NONE_OR_IN(FUNCTIONS) },
		{ FIELD(evidence, amount), U64 },
		{ FIELD(evidence, base), U64 },
		{ FIELD(evidence, doubt), U64 },
		{ FIELD(evidence, stands_for_ns), U64 },
	} },
	[TABLE_COUNTS] = { "counts", MEASURES, 1, LIST(counters), .columns = {
		{ FIELD(counters, node), NONE_OR_IN(NODES) },
		{ FIELD(counters, thread), NONE_OR_IN(THREADS) },
		{ FIELD(counters, counter), U32 },
		{ "amount", AT(counters, total.sum), U64 },
		{ "errors", AT(counters, total.errors), U64 },
		{ "unseen_amount", AT(counters, total.unseen_sum), U64, .since = 3 },
	} },
	[TABLE_CONCURRENCY] = { "concurrency", MEASURES, 1, LIST(concurrency), .columns = {
		{ "operator", AT(concurrency, operator_id), ANY_FUNCTION },
		{ "single_calls", AT(concurrency, concurrency.calls[0]), U64 },
		{ "single_ns", AT(concurrency, concurrency.total_ns[0]), U64 },
		{ "multi_calls", AT(concurrency, concurrency.calls[1]), U64 },
		{ "multi_ns", AT(concurrency, concurrency.total_ns[1]), U64 },
	} },
	[TABLE_SLOW_CALLS] = { "slow_calls", MEASURES, 1, LIST(slowest), .columns = {
		{ FIELD(slowest, node), NONE_OR_IN(NODES) },
		{ FIELD(slowest, function), ANY_FUNCTION },
		{ FIELD(slowest, tid), U32 },
		{ FIELD(slowest, start_ns), MOMENT },
		{ FIELD(slowest, duration_ns), DURATION },
		{ FIELD(slowest, wait_ns), DURATION },
		{ FIELD(slowest, subtracted_ns), U64 },
	} },
	[TABLE_SLOW_CALLEES] = {
		"slow_callees", MEASURES, 1, LIST_IN(TABLE_SLOW_CALLS, slowest, callees, "place"),
		.columns = {
			{ CALLEE(function), ANY_FUNCTION },
			{ CALLEE(calls), U64 },
			{ CALLEE(total_ns), U64 },
		} },
	[TABLE_STALLS] = { "stalls", MEASURES, 2, LIST(stalls), .columns = {
		{ FIELD(stalls, thread), NONE_OR_IN(THREADS) },
		{ FIELD(stalls, node), NONE_OR_IN(NODES) },
		{ FIELD(stalls, start_ns), MOMENT },
		{ FIELD(stalls, duration_ns), DURATION },
		{ FIELD(stalls, cpu_ns), DURATION },
		{ FIELD(stalls, runqueue_ns), DURATION },
		{ FIELD(stalls, is_estimated), FLAG },
	} },
	[TABLE_STALL_TIMES] = { "stall_times", MEASURES, 2, LIST(stall_times), .columns = {
		{ FIELD(stall_times, place), U32 },
		{ FIELD(stall_times, node), NONE_OR_IN(NODES) },
		{ FIELD(stall_times, cpu_ns), DURATION },
		{ FIELD(stall_times, wait_ns), DURATION },
		{ FIELD(stall_times, runqueue_ns), DURATION },
	} },
	[TABLE_BLOCKERS] = { "blockers", MEASURES, 2, LIST(blockers), .columns = {
		{ FIELD(blockers, waiter), NONE_OR_IN(NODES) },
		{ FIELD(blockers, holder), NONE_OR_IN(NODES) },
		{ FIELD(blockers, wait_ns), DURATION },
		{ FIELD(blockers, lock), U64 },
		{ FIELD(blockers, is_disk), FLAG },
	} },
	[TABLE_WAITS] = { "waits", MEASURES, 3, LIST(waits), .columns = {
		{ FIELD(waits, node), IN(NODES) },
		{ FIELD(waits, thread), NONE_OR_IN(THREADS) },
		{ FIELD(waits, kind), ONE_OF(waited_kind_names) },
		{ FIELD(waits, object), OPTIONAL_TEXT },
		{ FIELD(waits, peer_pid), U32 },
		{ FIELD(waits, cpu_ns), DURATION },
		{ FIELD(waits, wait_ns), DURATION },
	} },
	[TABLE_WAKERS] = { "wakers", MEASURES, 3, LIST(wakers), .columns = {
		{ FIELD(wakers, waiter), IN(NODES) },
		{ FIELD(wakers, waker), NONE_OR_IN(NODES) },
		{ FIELD(wakers, wait_ns), DURATION },
	} },
	[TABLE_DEADLOCKS] = { "deadlocks", MEASURES, 3, LIST(deadlocks), .columns = {
		{ FIELD(deadlocks, node), IN(NODES) },
		{ FIELD(deadlocks, thread), NONE_OR_IN(THREADS) },
		{ FIELD(deadlocks, holding_thread), NONE_OR_IN(THREADS) },
		{ FIELD(deadlocks, lock), U64 },
	} },
};
