# shellcheck shell=bash
# bash completion for proftop

_proftop() {
	local current=${COMP_WORDS[COMP_CWORD]} words i

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			declare -F _command_offset >/dev/null && _command_offset $((i + 1))
			return
		fi
	done
	case ${COMP_WORDS[COMP_CWORD - 1]} in
	-p | --pid) words=$(cd /proc && echo [0-9]*) ;;
	-s | --sort) words='total self calls mean p50 p99 max cpu wait runqueue team spin name' ;;
	--format) words='text json csv folded svg pprof trace' ;;
	--unit) words='auto ns us ms s cycles' ;;
	--by) words='program process thread' ;;
	--frames) words='kernel inline interpreter kernel,inline' ;;
	--time) words='wall cpu wait' ;;
	--overhead) words='1 5 off' ;;
	*)
		# Anything but an option falls back on file names.
		[[ $current == -* ]] || return
		words=$(proftop --help | sed -n 's/^ *\(-., \)\?\(--[a-z-]*\).*/\2/p')
		;;
	esac
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _proftop proftop
