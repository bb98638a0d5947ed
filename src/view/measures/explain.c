#include "view/measures/measures.h"

#include <math.h>
#include <string.h>

#include "runtimes/runtime.h"
#include "view/missing_time.h"

static const char *explain_other(const struct row *row)
{
	if (row->is_idle_group)
		return "Threads that used next to no CPU in this window, and waited for no lock, "
		       "disk or CPU.";
	if (row->kind == KIND_THREAD && !row->tid)
		return thread_is_shared(row_owner(row))
			       ? "Threads past the limit, and those that ended long ago."
			       : "Open calls of fibers that were on no thread.";
	if (row->kind == KIND_PROGRAM)
		return "The wall time of all the processes that last executed this program.";
	if (row->kind == KIND_PROCESS)
		return row->pid ? "The wall time of one process, summed over its threads."
				: "A program's brief processes past the limit, or those that ended "
				  "long ago.";
	if (!row->function)
		return "One thread's wall time.";
	if (runtime_row_of(&row->function->info))
		return runtime_row_of(&row->function->info)->explanation;
	switch (row->function->info.id) {
	case UNKNOWN_CALLERS:
		return "The stack could not be unwound past these frames: it was too deep, or "
		       "neither tables nor the code show the way.";
	case UNKNOWN_CODE:
		return "Code that was mapped a moment ago, or has been unmapped since.";
	case GENERATED_CODE:
		return "Code in memory that no file describes, such as a JIT compiler's. It cannot "
		       "be traced.";
	case SIGNAL_HANDLER:
		return "The functions below ran as a signal handler.";
	case DEEPER_CALLS:
		return "Calls past the depth limit. They are listed here without their nesting.";
	case OTHER_PATHS:
		return "Paths that were too rare or too old to keep. Their functions are listed "
		       "here without the callers in between.";
	case NOT_OBSERVED:
		return "Time that the kernel counted for the thread, and that no sample or probe "
		       "placed.";
	case IO_WORKER:
		return "A thread that the kernel runs for the program's io_uring. It has only the "
		       "kernel's frames.";
	case EXITING:
		return "CPU time that the kernel took to end the thread, after its last "
		       "instruction. "
		       "For a process, most of that frees its memory.";
	default:
		return "Code of this module that lies in no known function.";
	}
}

static const char *explain_traced(const struct row *row, const struct profile *profile)
{
	const struct call_counts *counts = row_counts(row);
	bool is_scripts = row->function && id_is_scripts(row->function->info.id);

	if (row->tracing.lacked_row)
		return "Traced, but only the 64 heaviest values have rows at one time, so some "
		       "of this one's calls may be under [other].";
	if (row->tracing.lossy)
		return "Traced, but some of its calls were missed, so the counts are too low.";
	if (!counts->calls && !counts->running && !counts->finished && row_total(row))
		return "Traced, but no call has begun since: it was running already. Its time "
		       "comes from samples.";
	if (!counts->calls && !counts->running && !counts->finished)
		return is_scripts ? "Traced, but no calls."
				  : "Traced, but no calls. If it does run, its callers have "
				    "probably inlined it.";
	if (is_scripts && row_coverage(row, profile) == COVERAGE_WHOLE && !row->measured_ns)
		return "Traced: every call is counted, and timed from its start to its end, with "
		       "any awaits. Samples give its total time.";
	if (counts->cut && !is_scripts)
		return "Traced. Some calls leave by a tail jump that is not followed, so their "
		       "lengths are unknown.";
	if (row_coverage(row, profile) == COVERAGE_LITTLE)
		return "Traced for under two thirds of this window, so its counts are bounds. "
		       "Samples estimate the rest of its time.";
	if (!row_is_exact(row, profile))
		return "Traced for part of this window. Samples estimate its time for the rest.";
	if (row->subtracted_ns > row->measured_ns / 2)
		return "Traced. The counts are exact, but the times are small beside the probes' "
		       "cost.";
	return "Traced: every call is counted and timed.";
}

/* NULL unless the row is there, or lacks its calls, because more frames are shown. */
static const char *explain_frame(const struct row *row)
{
	const struct function_info *info = row->function ? &row->function->info : NULL;

	if (row->shares_calls)
		return "Its calls are counted for all its inlined callers together; hide those, or "
		       "see Operators. Its time here comes from samples.";
	if (!info ||
	    (!function_is_in(info, KERNEL_LANGUAGE) && !function_is_in(info, INLINE_LANGUAGE)))
		return NULL;
	if (function_is_in(info, INLINE_LANGUAGE))
		return "Inlined into its caller, so it has no calls to count. Its time comes from "
		       "samples.";
	if (strcmp(info->name, HIDDEN_KERNEL_NAME) == 0)
		return "Time in the kernel, which hides the names of its "
		       "functions; " HIDDEN_KERNEL_REMEDY ".";
	return info->kind == KIND_OTHER
		       ? "Time in the kernel, in code that it loaded late or gave no stack for."
		       : "A function of the kernel. It is not traced, and its time comes from "
			 "samples.";
}

static char *explain_bursts(const struct row *row)
{
	const char *start = "Not traced all the time, but watched in short bursts";

	if (row->estimate.is_known)
		return string_format("%s. Its calls are estimated to within %.0f%%, and its mean "
				     "is its sampled time over those.",
				     start, ceil(100 * row->estimate.error));
	if (row->estimate.reaction)
		return string_format(
			"%s. It seems to run differently while they delay its thread, as an "
			"event loop's turn or a wait does, so they give %s.",
			start,
			row->estimate.reaction == REACTION_LONGER ? "only bounds" : "no figures");
	if (!row_counts(row)->calls)
		return string_format("%s. None has seen a call on this path yet.", start);
	return string_format("%s. They give no count yet: that takes several, and calls of a "
			     "few microseconds or a caller that makes only a few of them.",
			     start);
}

static char *explain_turns(const struct row *row, const char *reason)
{
	if (row->estimate.is_known)
		return string_format("Estimated to within %.0f%%: %s.",
				     ceil(100 * row->estimate.error), reason);
	return string_format("No count yet: %s. That takes several turns, and calls that are "
			     "not far shorter than their cost.",
			     reason);
}

char *row_explain(const struct row *row, const struct profile *profile)
{
	const struct tracing *tracing = &row->tracing;
	const char *reason = tracing->reason ? tracing->reason : "no reason was given";

	if (row->baseline && !row_total(row) && !row_was_traced(row))
		return string_copy("Only the earlier run has this row.");
	if (explain_frame(row))
		return string_copy(explain_frame(row));
	if (row->kind == KIND_OTHER || kind_owns_tree(row->kind))
		return string_copy(explain_other(row));
	if (row->kind == KIND_SPLIT && row_total_kind(row) != TOTAL_IS_FIGURE)
		return string_copy(
			"Its function's calls were not all timed, and samples do not show a value, "
			"so its time is not known. A larger --overhead may help.");
	if (row_total_kind(row) != TOTAL_IS_FIGURE)
		return string_copy(
			"It ends by jumping to another function, and samples cannot tell that this "
			"one was called. Some of its time may be in the rows beside it.");
	if (tracing_method(*tracing) == METHOD_COUNTED)
		return string_format("Counted, but not timed: %s. Its time comes from samples.",
				     reason);
	if (tracing_method(*tracing) == METHOD_BURSTS && tracing->has_turns)
		return explain_turns(row, reason);
	if (tracing_method(*tracing) == METHOD_BURSTS)
		return explain_bursts(row);
	if (tracing->state == STATE_TRACED)
		return string_copy(explain_traced(row, profile));
	if (tracing->state == STATE_PARKED)
		return string_format("Not traced: %s. Its time comes from samples.", reason);
	if (tracing->skipped)
		return string_format("Cannot be traced: %s. Its time comes from samples.", reason);
	if (tracing->reason)
		return string_format("Not traced: %s. Its time comes from samples.", reason);
	return string_copy("Not traced, so it has no call counts. Its time comes from samples.");
}
