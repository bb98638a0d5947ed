#include "store/tables.h"

#include <string.h>

#define RUN(field) offsetof(struct run_info, field)
#define FUNCTION(field) offsetof(struct function_info, field)
#define INTERVAL(field) offsetof(struct interval, field)
#define CHANGE(field) offsetof(struct function_change, field)
#define TIME(field) offsetof(struct time_row, field)
#define CALLS(field) offsetof(struct stored_calls, row.field)
#define COUNT(field) offsetof(struct counter_row, field)
#define OVERLAP(field) offsetof(struct concurrency_row, field)
#define SLOW(field) offsetof(struct slow_call, field)
#define CALLEE(field) offsetof(struct stored_callee, field)
#define THREAD(field) offsetof(struct stored_thread, field)
#define PROCESS(field) offsetof(struct process_info, field)
#define MODULE(field) offsetof(struct module_info, field)
#define ALIAS(field) offsetof(struct stored_alias, field)
#define LOCATION(field) offsetof(struct code_location, field)
#define CHAIN(field) offsetof(struct call_chain, field)
#define SEEN(field) offsetof(struct observation, field)
#define SPLIT(field) offsetof(struct split_change, field)
#define PROCESS_TIME(field) offsetof(struct process_row, field)
#define LINE(field) offsetof(struct line_row, field)
#define ESTIMATE(field) offsetof(struct estimate_row, field)
#define EVIDENCE(field) offsetof(struct evidence_row, field)
#define STALL(field) offsetof(struct stall, field)
#define STALL_TIME(field) offsetof(struct stall_time, field)
#define BLOCKER(field) offsetof(struct blocker_row, field)

#define ITEM_SIZE(member) sizeof(*((struct interval *)NULL)->member.items)
#define LIST(member) .list.offset = INTERVAL(member), .list.item_size = ITEM_SIZE(member)

const struct stored_table stored_tables[TABLES] = {
	[TABLE_RUN] = {
		"run", "id", .older_widths = { 8, 9 },
		.columns = {
			{ "pid", U32, RUN(pid) },
			{ "command", TEXT, RUN(command) },
			{ "program", TEXT, RUN(program) },
			{ "host", TEXT, RUN(host) },
			{ "started_unix_ns", U64, RUN(started_unix_ns) },
			{ "slow_ns", U64, RUN(slow_ns) },
			{ "cpu_hz", U64, RUN(cpu_hz) },
			{ "history", U64, RUN(capacity) },
			{ "lacks_runqueue", FLAG, RUN(lacks_runqueue) },
		},
	},
	[TABLE_COUNTERS] = {
		"counters", "id", .older_widths = { 1, 1 },
		.columns = {
			{ "name", TEXT, offsetof(struct stored_name, name) },
		},
	},
	[TABLE_PHASES] = {
		"phases", "id", .older_widths = { 1, 1 },
		.columns = {
			{ "name", TEXT, offsetof(struct stored_name, name) },
		},
	},
	[TABLE_ROTATION] = {
		"rotation", "id", .older_widths = { 0, 1 },
		.columns = {
			{ "file_name", TEXT, offsetof(struct stored_name, name) },
		},
	},
	[TABLE_PROCESSES] = {
		"processes", "id", .older_widths = { 0, 4 }, LIST(processes),
		.columns = {
			{ "pid", U32, PROCESS(pid) },
			{ "parent", U32, PROCESS(parent) },
			{ "command", TEXT, PROCESS(command) },
			{ "program", OPTIONAL_TEXT, PROCESS(program) },
		},
	},
	[TABLE_MODULES] = {
		"modules", "id", .older_widths = { 0, 3 }, LIST(modules),
		.columns = {
			{ "name", TEXT, MODULE(name) },
			{ "path", OPTIONAL_TEXT, MODULE(path) },
			{ "build_id", OPTIONAL_TEXT, MODULE(build_id) },
		},
	},
	[TABLE_FUNCTIONS] = {
		"functions", "id", .older_widths = { 8, 13 }, LIST(functions),
		.columns = {
			{ "kind", ROW_KIND, FUNCTION(kind) },
			{ "name", TEXT, FUNCTION(name) },
			{ "full_name", OPTIONAL_TEXT, FUNCTION(full_name) },
			{ "module", OPTIONAL_TEXT, FUNCTION(module) },
			{ "symbol", OPTIONAL_TEXT, FUNCTION(symbol) },
			{ "file_offset", U64, FUNCTION(offset) },
			{ "phase", U32, FUNCTION(phase) },
			{ "split_of", U32, FUNCTION(source) },
			{ "language", LANGUAGE, FUNCTION(language) },
			{ "module_id", U32, FUNCTION(module_number) },
			{ "file", OPTIONAL_TEXT, FUNCTION(file) },
			{ "line", U32, FUNCTION(line) },
			{ "is_interpreter", FLAG, FUNCTION(is_interpreter) },
		},
	},
	[TABLE_MEMBERS] = {
		"members", "id", .older_widths = { 2, 2 },
		.columns = {
			{ "function", U32, offsetof(struct stored_member, function) },
			{ "operator", U32, offsetof(struct stored_member, group) },
		},
	},
	[TABLE_ALIASES] = {
		"aliases", "id", .older_widths = { 0, 2 },
		.columns = {
			{ "function", U32, ALIAS(function) },
			{ "name", TEXT, ALIAS(name) },
		},
	},
	[TABLE_LOCATIONS] = {
		"locations", "id", .older_widths = { 0, 6 }, LIST(locations),
		.columns = {
			{ "module_id", U32, LOCATION(module_number) },
			{ "file_offset", U64, LOCATION(offset) },
			{ "function", U32, LOCATION(function) },
			{ "inlined_at", U32, LOCATION(inlined_at) },
			{ "file", OPTIONAL_TEXT, LOCATION(file) },
			{ "line", U32, LOCATION(line) },
		},
	},
	[TABLE_CHAINS] = {
		"chains", "id", .older_widths = { 0, 2 }, LIST(chains),
		.columns = {
			{ "parent", U32, CHAIN(parent) },
			{ "location", U32, CHAIN(location) },
		},
	},
	[TABLE_NODES] = {
		"nodes", "id", .older_widths = { 2, 2 },
		.columns = {
			{ "parent", U32, offsetof(struct node_info, parent) },
			{ "function", U32, offsetof(struct node_info, function) },
		},
	},
	[TABLE_THREADS] = {
		"threads", "id", .older_widths = { 2, 6 },
		.columns = {
			{ "tid", U32, THREAD(info.tid) },
			{ "name", TEXT, THREAD(info.name) },
			{ "process", U32, THREAD(info.process) },
			{ "started_ns", U64, THREAD(info.started_ns) },
			{ "ended_ns", U64, THREAD(info.ended_ns) },
			{ "ended_in", U64, THREAD(ended_in) },
		},
	},
	[TABLE_INTERVALS] = {
		"intervals", "id", .older_widths = { 7, 12 },
		.columns = {
			{ "start_ns", U64, INTERVAL(start_ns) },
			{ "length_ns", U64, INTERVAL(length_ns) },
			{ "events", U64, INTERVAL(vitals.events) },
			{ "lost_events", U64, INTERVAL(vitals.lost_events) },
			{ "cpu_ns", U64, INTERVAL(vitals.cpu_ns) },
			{ "overhead_ns", U64, INTERVAL(vitals.overhead_ns) },
			{ "threads", U32, INTERVAL(live_threads) },
			{ "life_ns", U64, INTERVAL(vitals.life_ns) },
			{ "suspended_ns", U64, INTERVAL(vitals.suspended_ns) },
			{ "paid_ns", U64, INTERVAL(vitals.paid_ns) },
			{ "children_cpu_ns", U64, INTERVAL(vitals.children_cpu_ns) },
			{ "own_cpu_ns", U64, INTERVAL(vitals.own_cpu_ns) },
		},
	},
	[TABLE_CHANGES] = {
		"changes", "interval", .older_widths = { 5, 5 }, LIST(changes),
		.columns = {
			{ "function", U32, CHANGE(function) },
			{ "kind", CHANGE_KIND, CHANGE(kind) },
			{ "time_ns", U64, CHANGE(time) },
			{ "named", FLAG, CHANGE(named) },
			{ "reason", OPTIONAL_TEXT, CHANGE(reason) },
		},
	},
	[TABLE_OBSERVATIONS] = {
		"observations", "interval", .older_widths = { 0, 7 }, LIST(observations),
		.columns = {
			{ "function", U32, SEEN(function) },
			{ "method", METHOD, SEEN(method) },
			{ "observed_ns", U64, SEEN(observed_ns) },
			{ "lossy", FLAG, SEEN(lossy) },
			{ "state", CHANGE_KIND, SEEN(state) },
			{ "named", FLAG, SEEN(named) },
			{ "reason", OPTIONAL_TEXT, SEEN(reason) },
		},
	},
	[TABLE_SPLIT_CHANGES] = {
		"split_changes", "interval", .older_widths = { 0, 3 }, LIST(split_changes),
		.columns = {
			{ "function", U32, SPLIT(function) },
			{ "has_row", FLAG, SPLIT(has_row) },
			{ "time_ns", U64, SPLIT(time) },
		},
	},
	[TABLE_TIMES] = {
		"times", "interval", .older_widths = { 4, 6 }, LIST(times),
		.columns = {
			{ "node", U32, TIME(node) },
			{ "thread", U32, TIME(thread) },
			{ "cpu_ns", U64, TIME(cpu_ns) },
			{ "wait_ns", U64, TIME(wait_ns) },
			{ "runqueue_ns", U64, TIME(runqueue_ns) },
			{ "kernel_ns", U64, TIME(kernel_ns) },
		},
	},
	[TABLE_PROCESS_TIMES] = {
		"process_times", "interval", .older_widths = { 0, 2 }, LIST(process_times),
		.columns = {
			{ "process", U32, PROCESS_TIME(process) },
			{ "cpu_ns", U64, PROCESS_TIME(cpu_ns) },
		},
	},
	[TABLE_LINE_TIMES] = {
		"line_times", "interval", .older_widths = { 0, 8 }, LIST(lines),
		.columns = {
			{ "node", U32, LINE(node) },
			{ "thread", U32, LINE(thread) },
			{ "location", U32, LINE(place.location) },
			{ "callers", U32, LINE(place.callers) },
			{ "kernel", U32, LINE(place.kernel) },
			{ "cpu_ns", U64, LINE(cpu_ns) },
			{ "wait_ns", U64, LINE(wait_ns) },
			{ "runqueue_ns", U64, LINE(runqueue_ns) },
		},
	},
	[TABLE_CALLS] = {
		"calls", "interval", .older_widths = { 14, 14 },
		.columns = {
			{ "node", U32, CALLS(node) },
			{ "thread", U32, CALLS(thread) },
			{ "calls", U64, CALLS(counts.calls) },
			{ "finished", U64, CALLS(counts.finished) },
			{ "unwound", U64, CALLS(counts.unwound) },
			{ "cut", U64, CALLS(counts.cut) },
			{ "slow", U64, CALLS(counts.slow) },
			{ "running", U64, CALLS(counts.running) },
			{ "measured_ns", U64, CALLS(counts.measured_ns) },
			{ "subtracted_ns", U64, CALLS(counts.subtracted_ns) },
			{ "latency_ns", U64, CALLS(counts.latency_ns) },
			{ "min_ns", U64, CALLS(counts.min_ns) },
			{ "max_ns", U64, CALLS(counts.max_ns) },
			{ "histogram", HISTOGRAM, 0 },
			{ "weighed_calls", U64, CALLS(counts.weighed_calls) },
			{ "unseen_calls", U64, CALLS(counts.unseen_calls) },
			{ "weight_squares", U64, CALLS(counts.weight_squares) },
		},
	},
	[TABLE_ESTIMATES] = {
		"estimates", "interval", .older_widths = { 0, 7 }, LIST(estimates),
		.columns = {
			{ "function", U32, ESTIMATE(function) },
			{ "calls", U64, ESTIMATE(calls) },
			{ "error_calls", U64, ESTIMATE(error_calls) },
			{ "counted_calls", U64, ESTIMATE(counted_calls) },
			{ "observed_ns", U64, ESTIMATE(observed_ns) },
			{ "traced_ns", U64, ESTIMATE(traced_ns) },
			{ "is_lower_bound", FLAG, ESTIMATE(is_lower_bound) },
		},
	},
	[TABLE_EVIDENCE] = {
		"evidence", "interval", LIST(evidence),
		.columns = {
			{ "function", U32, EVIDENCE(function) },
			{ "thread", U32, EVIDENCE(thread) },
			{ "kind", EVIDENCE_KIND, EVIDENCE(kind) },
			{ "anchor", U32, EVIDENCE(anchor) },
			{ "amount", U64, EVIDENCE(amount) },
			{ "base", U64, EVIDENCE(base) },
			{ "doubt", U64, EVIDENCE(doubt) },
			{ "stands_for_ns", U64, EVIDENCE(stands_for_ns) },
		},
	},
	[TABLE_COUNTS] = {
		"counts", "interval", .older_widths = { 5, 5 }, LIST(counters),
		.columns = {
			{ "node", U32, COUNT(node) },
			{ "thread", U32, COUNT(thread) },
			{ "counter", U32, COUNT(counter) },
			{ "amount", U64, COUNT(total.sum) },
			{ "errors", U64, COUNT(total.errors) },
			{ "unseen_amount", U64, COUNT(total.unseen_sum) },
		},
	},
	[TABLE_CONCURRENCY] = {
		"concurrency", "interval", .older_widths = { 5, 5 }, LIST(concurrency),
		.columns = {
			{ "operator", U32, OVERLAP(operator_id) },
			{ "single_calls", U64, OVERLAP(concurrency.calls[0]) },
			{ "single_ns", U64, OVERLAP(concurrency.total_ns[0]) },
			{ "multi_calls", U64, OVERLAP(concurrency.calls[1]) },
			{ "multi_ns", U64, OVERLAP(concurrency.total_ns[1]) },
		},
	},
	[TABLE_SLOW_CALLS] = {
		"slow_calls", "interval", .older_widths = { 7, 7 }, LIST(slowest),
		.columns = {
			{ "node", U32, SLOW(node) },
			{ "function", U32, SLOW(function) },
			{ "tid", U32, SLOW(tid) },
			{ "start_ns", U64, SLOW(start_ns) },
			{ "duration_ns", U64, SLOW(duration_ns) },
			{ "wait_ns", U64, SLOW(wait_ns) },
			{ "subtracted_ns", U64, SLOW(subtracted_ns) },
		},
	},
	[TABLE_SLOW_CALLEES] = {
		"slow_callees", "interval", .older_widths = { 4, 4 },
		.columns = {
			{ "place", U32, CALLEE(place) },
			{ "function", U32, CALLEE(callee.function) },
			{ "calls", U64, CALLEE(callee.calls) },
			{ "total_ns", U64, CALLEE(callee.total_ns) },
		},
	},
	[TABLE_STALLS] = {
		"stalls", "interval", .older_widths = { 0, 7 }, LIST(stalls),
		.columns = {
			{ "thread", U32, STALL(thread) },
			{ "node", U32, STALL(node) },
			{ "start_ns", U64, STALL(start_ns) },
			{ "duration_ns", U64, STALL(duration_ns) },
			{ "cpu_ns", U64, STALL(cpu_ns) },
			{ "runqueue_ns", U64, STALL(runqueue_ns) },
			{ "is_estimated", FLAG, STALL(is_estimated) },
		},
	},
	[TABLE_STALL_TIMES] = {
		"stall_times", "interval", .older_widths = { 0, 5 }, LIST(stall_times),
		.columns = {
			{ "place", U32, STALL_TIME(place) },
			{ "node", U32, STALL_TIME(node) },
			{ "cpu_ns", U64, STALL_TIME(cpu_ns) },
			{ "wait_ns", U64, STALL_TIME(wait_ns) },
			{ "runqueue_ns", U64, STALL_TIME(runqueue_ns) },
		},
	},
	[TABLE_BLOCKERS] = {
		"blockers", "interval", .older_widths = { 0, 5 }, LIST(blockers),
		.columns = {
			{ "waiter", U32, BLOCKER(waiter) },
			{ "holder", U32, BLOCKER(holder) },
			{ "wait_ns", U64, BLOCKER(wait_ns) },
			{ "lock", U64, BLOCKER(lock) },
			{ "is_disk", FLAG, BLOCKER(is_disk) },
		},
	},
};

raw_list stored_list_get(const struct interval *interval, struct stored_list list)
{
	raw_list raw;

	memcpy(&raw, (const char *)interval + list.offset, sizeof(raw));
	return raw;
}

void stored_list_append(struct interval *interval, struct stored_list list, const void *item)
{
	raw_list raw = stored_list_get(interval, list);

	if (raw.count == raw.capacity)
		raw.items = vec_grow(raw.items, &raw.capacity, raw.count + 1, list.item_size);
	memcpy(raw.items + raw.count++ * list.item_size, item, list.item_size);
	memcpy((char *)interval + list.offset, &raw, sizeof(raw));
}
