#include "store/part.h"

#include <errno.h>

#include "base/clock.h"
#include "base/units.h"

/* Reads "HH:MM", with optional seconds, to the end of the text. */
static bool parse_time_of_day(struct moment *moment, const char *text)
{
	const char *rest = strptime(text, "%H:%M", &moment->local);
	double seconds = 0;

	if (rest && *rest == ':')
		rest = units_parse_decimal(rest + 1, &seconds);
	if (!rest || *rest || seconds >= 60)
		return false;
	moment->ns = (uint64_t)(seconds * SECOND);
	return true;
}

int moment_parse(struct moment *moment, const char *text, struct error *error)
{
	*moment = (struct moment){ .kind = MOMENT_AFTER_START };
	if (units_parse_duration(text, &moment->ns))
		return 0;

	const char *rest = strptime(text, "%Y-%m-%d", &moment->local);
	bool has_date = rest && (*rest == ' ' || *rest == 'T');

	moment->kind = has_date ? MOMENT_DATE_AND_TIME : MOMENT_TIME_OF_DAY;
	if (parse_time_of_day(moment, has_date ? rest + 1 : text))
		return 0;
	return error_set(error, EINVAL,
			 "that is no moment; write a time from the start such as 90s, or a time of "
			 "day such as 14:05, 14:05:30 or '2027-01-31 14:05'");
}

/* A moment before 1970 is 0. */
static uint64_t to_unix_ns(const struct moment *moment, struct tm day)
{
	day.tm_hour = moment->local.tm_hour;
	day.tm_min = moment->local.tm_min;
	day.tm_sec = 0;
	day.tm_isdst = -1;

	time_t seconds = mktime(&day);

	return (uint64_t)MIN(MAX(seconds, 0), (time_t)(INT64_MAX / SECOND)) * SECOND + moment->ns;
}

static struct tm local_time(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / SECOND);
	struct tm parts = { 0 };

	localtime_r(&seconds, &parts);
	return parts;
}

/* The first in the span; or if it has none, the nearest to it. */
static uint64_t find_time_of_day(const struct moment *moment, uint64_t start, uint64_t end)
{
	struct tm day = local_time(start);
	uint64_t today = to_unix_ns(moment, day);

	day.tm_mday += today < start ? 1 : -1;

	uint64_t other = to_unix_ns(moment, day);
	uint64_t before = MIN(today, other), after = MAX(today, other);

	return saturating_sub(after, end) <= start - before ? after : before;
}

static uint64_t resolve(const struct moment *moment, uint64_t started_unix_ns, uint64_t earliest_ns,
			uint64_t length_ns)
{
	if (moment->kind == MOMENT_DATE_AND_TIME)
		return saturating_sub(to_unix_ns(moment, moment->local), started_unix_ns);
	if (moment->kind == MOMENT_TIME_OF_DAY)
		return saturating_sub(find_time_of_day(moment, started_unix_ns + earliest_ns,
						       started_unix_ns + length_ns),
				      started_unix_ns);
	return moment->ns;
}

struct part_bounds part_resolve(const struct part *part, uint64_t started_unix_ns,
				uint64_t length_ns)
{
	struct part_bounds bounds = { resolve(&part->from, started_unix_ns, 0, length_ns),
				      UINT64_MAX };

	if (part->to.kind != MOMENT_UNSET)
		bounds.to_ns = resolve(&part->to, started_unix_ns, bounds.from_ns, length_ns);
	return bounds;
}

void part_explain_miss(const char *path, uint64_t started_unix_ns, uint64_t length_ns,
		       struct error *error)
{
	struct tm start = local_time(started_unix_ns);
	char text[64] = "";

	strftime(text, sizeof(text), "%Y-%m-%d %H:%M:%S %Z", &start);
	error_format(error, "that part of '%s' has no interval; choose one within the %s from %s",
		     path, units_duration(length_ns).text, text);
}
