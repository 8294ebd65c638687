#compdef gpushim

local -a subcommands specs
# @COMMANDS@

if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    _describe command subcommands
    return
fi
shift words
(( CURRENT-- ))
local dashes=$words[(i)--]
if [[ $words[1] == run ]] && (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
elif [[ $words[1] == run ]]; then
    _arguments -A '-*' $specs '(-)1:program:_command_names -e' '*::arguments:_normal'
else
    _arguments $specs '*:trace:_files'
fi
