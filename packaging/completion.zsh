#compdef gpushim

local -a commands specs
# @COMMANDS@

if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    _describe command commands
    return
fi
shift words
(( CURRENT-- ))
if [[ $words[1] == run ]]; then
    _arguments -S -A '-*' $specs '(-)1:program:_command_names -e' '*::arguments:_normal'
else
    _arguments $specs '*:trace:_files'
fi
