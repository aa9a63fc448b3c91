# Completion for eddy. Commands and options are read from its own help, and tables from `eddy ls`.
_eddy() {
    local word=${COMP_WORDS[COMP_CWORD]} command=${COMP_WORDS[1]} eddy=${COMP_WORDS[0]} choices=
    if ((COMP_CWORD == 1)); then
        choices=$("$eddy" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
    elif [[ $word == -* ]]; then
        choices=$("$eddy" "$command" --help 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z-]+).*/\2/p')
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --format ]]; then
        choices='table csv jsonl'
    elif ((COMP_CWORD == 2)) && "$eddy" "$command" --help 2>/dev/null | head -1 | grep -q '\] TABLE'; then
        choices=$("$eddy" ls --format csv 2>/dev/null | sed -nE '2,$s/^([A-Za-z0-9_]+),.*/\1/p')
    fi
    COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _eddy eddy
