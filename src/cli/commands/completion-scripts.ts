// Each script passes the words so far to `inventory __complete`. That prints a candidate a line, with its
// description after a tab, and last ":0" if the shell should offer files.

const bash = `_inventory() {
  # bash cuts words at "=" and ":", as in --context=arn:aws:eks. Join them again.
  local words=() word cut= at
  for ((at = 1; at <= COMP_CWORD; at++)); do
    word=\${COMP_WORDS[at]}
    if [[ $at -gt 1 && ($cut || $word == [=:]) ]]; then words[\${#words[@]}-1]+=$word; else words+=("$word"); fi
    if [[ $word == [=:] ]]; then cut=1; else cut=; fi
  done
  local last=\${words[\${#words[@]}-1]}
  local kept=\${last%"\${last##*[=:]}"}
  COMPREPLY=()
  while IFS=$'\\t' read -r word _; do
    case $word in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("$(printf %q "\${word#"$kept"}")") ;;
    esac
  done <<<"$(inventory __complete "\${words[@]}" 2>/dev/null </dev/null)"
  return 0
}
complete -F _inventory inventory
`;

const zsh = `#compdef inventory
_inventory() {
  local line
  local -a candidates
  for line in "\${(@f)$(inventory __complete "\${(@Q)words[2,CURRENT]}" 2>/dev/null </dev/null)}"; do
    case $line in
      :0) compset -P '--*='; _files; return ;;
      :*|'') ;;
      *) candidates+=("\${\${line//:/\\\\:}/$'\\t'/:}") ;;
    esac
  done
  _describe inventory candidates
}
if [[ $funcstack[1] == _inventory ]]; then _inventory; else compdef _inventory inventory; fi
`;

const fish = `function __inventory_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l last (commandline -ct)
    for line in (inventory __complete $words "$last" 2>/dev/null </dev/null)
        switch $line
            case :0
                __fish_complete_path "$last"
            case ':*'
            case '*'
                printf '%s\\n' $line
        end
    end
end
complete -c inventory -f -a '(__inventory_complete)'
`;

export const COMPLETION_SCRIPTS: Record<'bash' | 'zsh' | 'fish', string> = { bash, zsh, fish };
