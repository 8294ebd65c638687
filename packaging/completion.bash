# shellcheck shell=bash
# Completion of gpushim for bash. Where it offers nothing, bash offers file names.

_gpushim() {
    # Each command's options: flags|those that take a value
    local -A options=(
        # @COMMANDS@
    )
    local word=${COMP_WORDS[COMP_CWORD]} offer
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        offer="${!options[*]} --help --version"
    elif [[ ${COMP_WORDS[1]} == run ]] && _gpushim_complete_job "${options[run]#*|}"; then
        return
    elif [[ $word == -* ]]; then
        offer=${options[${COMP_WORDS[1]}]/|/ }
    fi
    mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$word")
}

# Succeeds if the word belongs to the command that `run` starts. $1 lists the options of `run` that take a value.
_gpushim_complete_job() {
    local start=2
    while ((start < COMP_CWORD)) && [[ ${COMP_WORDS[start]} == -* ]]; do
        [[ " $1 " == *" ${COMP_WORDS[start]} "* ]] && ((start += 1))
        [[ ${COMP_WORDS[start++]} == -- ]] && break
    done
    if ((start > COMP_CWORD)) || [[ ${COMP_WORDS[start]} == -* ]]; then
        return 1
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$start"
    elif ((start == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "${COMP_WORDS[start]}")
    fi
    return 0
}

complete -o default -F _gpushim gpushim
