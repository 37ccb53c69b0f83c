# Completion of dwell for bash. Commands and options are read from --help.

# The values of an option of a command, where it has a fixed set.
_dwell_values() {
	case $1:$2 in
	*:--backend) echo auto bpf perf poll ;;
	*:--call-graph) echo auto dwarf fp sframe lbr pt ;;
	*:--state) echo running runnable blocked lost ;;
	*:--view) echo wall blame critical-path ;;
	*:--group-by) echo service container cgroup ;;
	*:--push-format) echo pyroscope otlp ;;
	export:--format | export:-f) echo folded svg html pprof firefox speedscope perfetto ;;
	diff:--format | diff:-f) echo text json html ;;
	esac
}

_dwell_words() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "$2")
}

_dwell_recorded_command() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		mapfile -t COMPREPLY < <(compgen -c -- "$2")
	fi
}

# With no answer here, bash completes file names.
_dwell() {
	local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]}
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} values i

	COMPREPLY=()
	if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
		values=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]\{1,\}\)  .*/\1/p')
		_dwell_words "$values --help --version" "$word"
		return
	fi
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- && ($command == record || $command == top || $command == trace) ]]; then
			_dwell_recorded_command $((i + 1)) "$word"
			return
		fi
	done

	# bash makes the = of --option=value a word of its own.
	if [[ $word == = ]]; then
		word=
	elif [[ $option == = ]]; then
		option=${COMP_WORDS[COMP_CWORD - 2]}
	fi
	values=$(_dwell_values "$command" "$option")

	if [[ $values ]]; then
		_dwell_words "$values" "$word"
	elif [[ $option == -p || $option == --pid ]]; then
		_dwell_words "$(cd /proc && echo [0-9]* && grep -hsx '[[:alnum:]._-]*' [0-9]*/comm)" "$word"
	elif [[ $option == --user ]]; then
		mapfile -t COMPREPLY < <(compgen -u -- "$word")
	elif [[ $word == -* ]]; then
		values=$("$program" "$command" --help 2>/dev/null | sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
		_dwell_words "$values" "$word"
	elif [[ $command == config && $COMP_LINE != *=* ]]; then
		_dwell_words "$("$program" config 2>/dev/null | cut -d= -f1)" "$word"
	fi
}

complete -o default -F _dwell dwell
