# shellcheck shell=bash
# Bash completion for fakrun. It asks the program, so private plugins complete too.

_fakrun_rungs() {
    "$1" plugins 2>/dev/null | awk '$2 == "rung" { print $1 }'
}

_fakrun_commands() {
    "$1" --help | awk '/^  fakrun / { print $2 }'
}

_fakrun_manifests() {
    "$1" --help | sed -n 's/^Bundled manifests: //p'
}

_fakrun() {
    local fakrun=${1/#\~/$HOME} word=$2 previous=$3 command=("${COMP_WORDS[1]}") help choices=
    if ((COMP_CWORD == 1)); then
        choices="--help --version $(_fakrun_commands "$fakrun") $(_fakrun_manifests "$fakrun")"
    elif [[ ${command[0]} == help ]]; then
        choices=$(_fakrun_commands "$fakrun")
    elif [[ ${command[0]} == submit && $previous == --on ]]; then
        choices="kubernetes slurm"
    elif ((COMP_CWORD == 2)) && [[ $word != -* && $previous =~ ^(run|plan|submit)$ ]]; then
        choices=$(_fakrun_manifests "$fakrun")
    elif ((COMP_CWORD == 2)) && [[ $word != -* && ($previous == rung || $previous == plugins) ]]; then
        choices=$(_fakrun_rungs "$fakrun")
    else
        [[ $COMP_CWORD -gt 2 && ${COMP_WORDS[2]} != -* && ${command[0]} =~ ^(rung|llmd)$ ]] &&
            command+=("${COMP_WORDS[2]}")
        help=$("$fakrun" "${command[@]}" --help 2>/dev/null)
        if [[ $word == -* ]]; then
            choices="--help $(awk '/^  --/ { print $1 }' <<<"$help")"
        elif [[ $previous == llmd ]]; then
            choices=$(awk '/^  fakrun / { print $3 }' <<<"$help")
        fi
    fi
    # Where nothing matches, -o default offers files.
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    if ((${#COMPREPLY[@]})) && [[ $COMP_CWORD == 1 || $previous =~ ^(run|plan|submit)$ ]]; then
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -o plusdirs -f -X '!*.toml' -- "$word")
    fi
}

complete -o default -F _fakrun fakrun
