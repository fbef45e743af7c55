#compdef dnprof
# Completes dnprof's verbs, options and operands.

_dnprof_file() { _files }
_dnprof_folder() { _files -/ }
_dnprof_switch() { compadd true false }
_dnprof_text() { _message value }

_dnprof_pid() {
    local -a processes
    local pid name rest
    ${(Q)~program} ps 2>/dev/null | while read -r pid name rest; do
        [[ $pid == PID ]] || processes+=("$pid:$name")
    done
    _describe -t processes '.NET process' processes
}

_dnprof_operand() {
    local kind result=1
    (( CURRENT == 2 )) && compadd -- ${=subverbs} && result=0
    for kind in ${(u)=operands}; do
        _dnprof_$kind && result=0
    done
    return result
}

_dnprof() {
    local program=$words[1] verb=$words[2] operands subverbs launches=0
    local -a specifications verbs=(
        # @ZSH_VERBS@
    )
    if [[ $verb == [-0-9]* ]]; then
        verb=record
    elif (( CURRENT == 2 )) || [[ $verb == help ]]; then
        _describe -t verbs verb verbs
        return
    else
        shift words
        (( CURRENT-- ))
    fi
    case $verb in
    # @ZSH_CASES@
    esac

    local end=$words[(ie)--]
    if (( launches && end < CURRENT )); then
        shift end words
        (( CURRENT -= end ))
        _normal
    else
        _arguments -S $specifications '*: :_dnprof_operand'
    fi
}

_dnprof "$@"
