#compdef proftop

_arguments -s -S \
	'(-r --read --cgroup)*'{-p+,--pid=}'[attach to these processes]:process:_pids' \
	'(--no-children)'{-c,--children}'[follow descendants, present and future]' \
	'(-c --children)--no-children[leave descendants out]' \
	'(-p --pid -r --read)--cgroup=[profile a cgroup or a systemd unit]:cgroup:_directories' \
	'*'{-f+,--func=}'[trace these functions, and choose no others]:pattern:' \
	'*'{-x+,--exclude=}'[never trace these functions]:pattern:' \
	'*--own=[these functions, modules or folders are your own code]:pattern:_files' \
	{-l,--list}'[list the matching functions]' \
	'--overhead=[the most that tracing may cost a thread]:percent:(1 5 off)' \
	{-d+,--delay=}'[the length of an interval]:time:' \
	{-T+,--duration=}'[stop after this long]:time:' \
	{-n+,--iterations=}'[stop after this many intervals]:count:' \
	{-s+,--sort=}'[sort by this key]:key:(total self calls mean p50 p99 max cpu wait runqueue team spin name)' \
	'--by=[one tree for each of these]:division:(program process thread)' \
	{-H,--threads}'[one tree per thread]' \
	'*--frames=[show these kinds of frame too]:kinds:_values -s , kind kernel inline interpreter' \
	'--time=[what rows are sized by]:kind:(wall cpu wait)' \
	{-b,--batch}'[print a report at the end]' \
	'*'{-o+,--output=}'[write the report to this file]:file:_files' \
	'--format=[the format of the report]:format:(text json csv folded svg pprof trace)' \
	'*--op=[count these functions as one operator]:NAME=PATTERN:' \
	'*--phase=[count the time in these functions as a phase]:NAME=PATTERN:' \
	'*--counter=[sum a value over calls]:NAME=PATTERN\:VALUE:' \
	'*--split=[one row for each value]:PATTERN\:VALUE:' \
	'--slow=[count calls this long as slow]:time:' \
	'--history=[past intervals to keep]:count:' \
	'--unit=[the unit for times]:unit:(auto ns us ms s cycles)' \
	{-w+,--write=}'[record the run to this file]:file:_files' \
	'--rotate=[start a new recording this often]:time:' \
	'--keep=[keep this many rotated recordings]:count:' \
	'--listen=[serve metrics and profiles]:[HOST\:]PORT:' \
	'(-p --pid -r --read)'{-r+,--read=}'[open a recording]:file:_files' \
	'--from=[leave out what is earlier]:moment:' \
	'--to=[leave out what is later]:moment:' \
	'--diff=[compare with this earlier recording]:file:_files' \
	'--diff-from=[where the earlier recording begins]:moment:' \
	'--diff-to=[where the earlier recording ends]:moment:' \
	'--per=[compare per call or count of this]:operator or counter:' \
	'*--debug-dir=[one more place for debug files]:folder:_directories' \
	'(- *)'{-h,--help}'[print the help]' \
	'(- *)'{-V,--version}'[print the version]' \
	'*::command:_normal'
