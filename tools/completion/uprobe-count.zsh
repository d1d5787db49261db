#compdef uprobe-count
# zsh completion for uprobe-count. The program itself knows its commands and options.

local tool=${~words[1]}
local -a answer names
answer=("${(@f)$($tool --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2> /dev/null)}")

case $answer[1] in
words) compadd -- "${(@)answer[2,-1]}" ;;
programs) _command_names -e ;;
functions)
    names=(${(f)"$($tool funcs "${answer[2]/#\~/$HOME}" "${(Q)PREFIX}*" 2> /dev/null)"})
    compadd -a names
    ;;
*) _files ;;
esac
