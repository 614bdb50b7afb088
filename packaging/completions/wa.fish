# fish completion for wa.
function __wa_candidates
    set -l before (commandline -opc)
    set -e before[1]
    set -l typed (commandline -ct)
    set -l candidates (wa complete fish -- $before "$typed" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else
        __fish_complete_path "$typed"
    end
end
complete -c wa -f -a '(__wa_candidates)'
