# Bash completion for threadvitals. Commands and options are read from its --help, so they never go out of date.

_threadvitals() {
  local program=$1 word=$2 previous=$3 choices
  if ((COMP_CWORD == 1)); then
    choices=$("$program" --help 2>/dev/null | sed -nE '/^S(ubcommands|UBCOMMANDS):/,$s/^  ([a-z]+) .*/\1/p')
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    return # What follows is the command of `run`.
  elif [[ $word == -* ]]; then
    choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -nE 's/^ {2,20}(-h, *)?(--[a-z.-]+).*/\2/p')
  elif [[ $previous == --format ]]; then
    choices="text jstack json folded pprof trace"
  else
    return # Bash then offers files.
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _threadvitals threadvitals
