#compdef uprobe-count
# zsh completion for uprobe-count. The program itself knows its commands and options.

local tool=${~words[1]} name scopes
local -a answer names
answer=("${(@f)$($tool --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2> /dev/null)}")

case $answer[1] in
words) compadd -- "${(@)answer[2,-1]}" ;;
programs) _command_names -e ;;
functions)
    for name in ${(f)"$($tool funcs "${answer[2]/#\~/$HOME}" "${(Q)PREFIX}*" 2> /dev/null)"}; do
        # A name may leave out leading scopes, but cannot begin inside brackets.
        scopes=
        while [[ $name != "${(Q)PREFIX}"* || ${#scopes//[^\<\(]/} != ${#scopes//[^\>\)]/} ]]; do
            [[ $name == *[:.]* ]] || continue 2
            scopes+=${name%%[:.]*}
            name=${name#*[:.]}
        done
        names+=($name)
    done
    compadd -a names
    ;;
*) _files ;;
esac
