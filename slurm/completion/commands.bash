# Bash completion for scope-launch, scope-merge and scope-profiler. It lists no option itself: the
# first two are asked for their --help, and the third asks its parser.

# Sets `words` to the words up to the cursor, which bash has cut at "=" and ":" too.
_scope_read_words() {
    local rest=${COMP_LINE:0:COMP_POINT} piece index
    words=()
    for ((index = 0; index <= COMP_CWORD; index++)); do
        piece=${COMP_WORDS[index]-}
        ((index == 0)) || [[ $rest == [[:space:]]* ]] && words+=('')
        rest=${rest#"${rest%%[![:space:]]*}"}
        words[-1]+=${rest:0:${#piece}}
        rest=${rest:${#piece}}
    done
    words[0]=${words[0]/#\~\//$HOME/}
}

# _scope_offer TYPED: keeps the lines of the input that continue it. With none, bash offers files.
_scope_offer() {
    local line
    while IFS= read -r line; do
        [[ $line && $line == "$1"* ]] && COMPREPLY+=("$line")
    done
    return 0
}

# Prints "FLAG ARGUMENT" for each flag, where a switch has no argument.
_scope_flags() {
    "$1" --help 2>/dev/null | sed -nE 's/^  (-[[:alnum:]], |    )(--[^ []+( [^ ]+)?).*/\1\2/p' |
        sed -E 's/^ +//; s/^(-.), (--[^ ]+)(.*)/\1\3\n\2\3/'
}

# _scope_complete_value ARGUMENT FLAG TYPED
_scope_complete_value() {
    if [[ $2 == @(-g|--group) ]]; then
        local earlier=${3%"${3##*,}"}
        _scope_offer "$3" < <("${words[0]}" --list-groups 2>/dev/null |
            awk -v earlier="$earlier" '/^  / { print earlier $1 }')
    elif [[ $1 == *'|'* ]]; then
        _scope_offer "$3" <<<"${1//|/$'\n'}"
    elif [[ $1 == DIR ]]; then
        compopt +o default -o dirnames 2>/dev/null
    fi
}

# Completes a flag or its value. Otherwise it fails, with `operand` at the first word that is neither.
_scope_complete_flags() {
    local -A takes=()
    local flag argument last=$((${#words[@]} - 1)) typed=${words[-1]}
    while read -r flag argument; do takes[$flag]=$argument; done < <(_scope_flags "${words[0]}")
    for ((operand = 1; operand < last; operand++)); do
        flag=${words[operand]}
        [[ $flag == -- ]] && ((++operand)) && return 1
        [[ $flag == -* ]] || { [[ $1 == anywhere ]] && continue; } || return 1
        if [[ ${takes[$flag]-} ]] && ((++operand == last)); then
            _scope_complete_value "${takes[$flag]}" "$flag" "$typed"
            return 0
        fi
    done
    if [[ $typed == --*=* ]]; then
        _scope_complete_value "${takes[${typed%%=*}]-}" "${typed%%=*}" "${typed#*=}"
    elif [[ $typed == -* ]]; then
        _scope_offer "$typed" < <(printf '%s\n' "${!takes[@]}")
    else
        return 1
    fi
    return 0
}

_scope_launch() {
    local words operand
    COMPREPLY=()
    _scope_read_words
    _scope_complete_flags first && return
    if ((operand == ${#words[@]} - 1)) && [[ ${words[-1]} != */* ]]; then
        _scope_offer "${words[-1]}" < <(compgen -c -- "${words[-1]}")
    fi
}

# A job that died has left only FILE.h5.journal.
_scope_merge() {
    local words operand
    COMPREPLY=()
    _scope_read_words
    _scope_complete_flags anywhere && return
    compopt -o filenames 2>/dev/null
    _scope_offer '' < <(compgen -d -- "${words[-1]}" | sed 's/\.journal$//')
}

_scope_profiler() {
    local words
    COMPREPLY=()
    _scope_read_words
    _scope_offer '' < <("${words[0]}" --complete "${words[@]:1}" 2>/dev/null)
}

complete -o default -F _scope_launch scope-launch
complete -o default -F _scope_merge scope-merge
complete -o default -F _scope_profiler scope-profiler
