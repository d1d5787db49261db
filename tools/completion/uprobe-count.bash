# bash completion for uprobe-count. The program itself knows its commands and options.

# Drops leading scopes from $name until it starts with $1. Fails if it never does.
_uprobe_count_unscope() {
    local scopes='' opened closed
    while opened=${scopes//[^\<\(]/} closed=${scopes//[^\>\)]/}
        [[ $name != "$1"* || ${#opened} != "${#closed}" ]]; do
        [[ $name == *[:.]* ]] || return
        scopes+=${name%%[:.]*}
        name=${name#*[:.]}
    done
}

_uprobe_count() {
    local cur words cword answer name
    # Names such as ns::f hold characters at which bash would split a word.
    _init_completion -n := || return
    local tool=${words[0]/#\~/$HOME}
    mapfile -t answer < <("$tool" --complete "${words[@]:1:cword-1}" "$cur" 2> /dev/null)

    case ${answer[0]-} in
    words) COMPREPLY=("${answer[@]:1}") ;;
    programs)
        compopt -o filenames 2> /dev/null
        mapfile -t COMPREPLY < <(compgen -c -- "$cur")
        ;;
    functions)
        local binary=${answer[1]//[\\\'\"]/} prefix=${cur#[\'\"]}
        while IFS= read -r name; do
            _uprobe_count_unscope "${prefix//\\/}" || continue
            [[ $cur == "$prefix" ]] && printf -v name %q "$name"
            COMPREPLY+=("$name")
        done < <("$tool" funcs "${binary/#\~/$HOME}" "${prefix//\\/}*" 2> /dev/null)
        [[ $cur != "$prefix" ]] || __ltrim_colon_completions "$cur"
        ;;
    *) _filedir ;;
    esac
}

complete -F _uprobe_count uprobe-count
