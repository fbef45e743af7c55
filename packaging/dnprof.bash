# shellcheck shell=bash
# Completes dnprof's verbs, options and operands. It does not need the bash-completion package.

_dnprof_add() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$word")
}

_dnprof_file() {
    compopt -o filenames 2>/dev/null
    _dnprof_add -f
}

_dnprof_folder() {
    compopt -o filenames 2>/dev/null
    _dnprof_add -d
}

_dnprof_pid() {
    local pid _
    while read -r pid _; do
        [[ $pid == PID || $pid != "$word"* ]] || COMPREPLY+=("$pid")
    done < <("${COMP_WORDS[0]/#\~/$HOME}" ps 2>/dev/null)
}

_dnprof_switch() {
    _dnprof_add -W 'true false'
}

_dnprof_text() {
    :
}

_dnprof() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} verb=${COMP_WORDS[1]}
    local operands='' subverbs='' launches=0 kind
    local -A options=()
    local verbs=(
        # @BASH_VERBS@
    )
    COMPREPLY=()
    if ((COMP_CWORD == 1)) && [[ $word != -* ]]; then
        _dnprof_add -W "${verbs[*]} help"
        [[ $word != [0-9]* ]] || _dnprof_pid
        return 0
    fi
    [[ $verb != [-0-9]* ]] || verb=record
    case $verb in
    # @BASH_CASES@
    help) subverbs=${verbs[*]} ;;
    esac
    ((COMP_CWORD > 1)) || options[--version]=

    # Bash splits --output=FILE into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $before == = ]]; then
        before=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    kind=${options[${before:--}]-}

    if ((launches)) && [[ $before == -- ]]; then
        _dnprof_add -c
    elif [[ " ${COMP_WORDS[*]:1:COMP_CWORD-1} " == *" -- "* ]]; then
        _dnprof_file
    elif [[ $kind && ($kind != switch || $word != -*) ]]; then
        "_dnprof_$kind"
    elif [[ $word == -* ]]; then
        _dnprof_add -W "${!options[*]}"
    else
        ((COMP_CWORD > 2)) || _dnprof_add -W "$subverbs"
        for kind in file folder pid; do
            [[ " $operands" != *" $kind "* ]] || "_dnprof_$kind"
        done
    fi
    return 0
}

complete -F _dnprof dnprof
